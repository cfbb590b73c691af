//! Turns AMDGPU code objects into assembly that reassembles.
