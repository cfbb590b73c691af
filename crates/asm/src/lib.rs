//! An assembler for AMD GPUs.
