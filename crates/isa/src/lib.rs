//! AMD GPU instructions from gfx8 to gfx12: tables, bytes and text.

mod api;

pub use api::*;
