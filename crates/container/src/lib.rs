//! Finds GPU device images in bundles, libraries, archives and wheels.
