//! Launches a kernel in the simulator, and reports how it ended.
