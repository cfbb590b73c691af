//! A linker for AMDGPU code objects.
