//! Fast text, ordered parallel writing and atomic files for gcnkit.
