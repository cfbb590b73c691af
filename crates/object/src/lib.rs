//! AMDGPU code objects: symbols, relocations, notes, metadata and kernel descriptors.
