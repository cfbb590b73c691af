//! DWARF for AMD GPUs, with the heterogeneous-debugging extensions.
