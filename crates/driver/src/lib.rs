//! Debug formats of the host and device jobs of a compiler command.
