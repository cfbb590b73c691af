//! The output plumbing that every layer of gcnkit shares.
//!
//! [`Text`] appends numbers and padding to a byte buffer several times as fast as `write!`,
//! [`ordered`] spreads work over cores and keeps its output in order, and [`AtomicFile`] replaces
//! a file only once its new content is whole.
//!
//! ```
//! use gcnkit_output::Text;
//!
//! let mut line = Vec::new();
//! line.left("size", 6).text("0x").hex(255, 4).decimal_right(7, 3);
//! assert_eq!(line, b"size  0x00ff  7");
//! ```

mod atomic;
pub mod ordered;
mod spelling;
mod text;
pub mod weighted;

pub use atomic::{AtomicFile, write_file};
pub use spelling::spelt_like;
pub use text::Text;
