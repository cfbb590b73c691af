//! LLVM's flags and text formats, for gcnkit's drop-in commands.
