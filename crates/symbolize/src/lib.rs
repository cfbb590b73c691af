//! Turns AMD GPU addresses into source frames.
