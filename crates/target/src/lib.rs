//! AMD GPU processors, target IDs, compatibility and occupancy.
