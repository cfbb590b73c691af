//! `readelf` through the binary.
