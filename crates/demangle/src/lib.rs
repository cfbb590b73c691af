//! Itanium C++ names, demangled as LLVM spells them.
