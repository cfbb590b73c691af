//! Builds AMDGPU objects and assembly text.
