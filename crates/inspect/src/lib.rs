//! Answers about whole GPU binaries: kernels, compatibility, differences and size.
