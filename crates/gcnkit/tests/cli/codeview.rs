//! `codeview`.
