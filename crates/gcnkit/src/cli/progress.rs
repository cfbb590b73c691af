//! A line on standard error that shows that long work is moving.

use std::path::PathBuf;
use std::time::Duration;

use gcnkit::container::Image;
use indicatif::{ProgressBar, ProgressStyle};

/// Inputs smaller than this in all are done before a bar could be read.
const LONG_WORK_BYTES: u64 = 100 << 20;

/// It is cleared when dropped.
pub struct Progress {
    bar: ProgressBar,
    is_one_file: bool,
}

impl Progress {
    /// Shown only if `wanted` and `inputs` are large or folders. One uncompressed file gets a bar;
    /// for anything else the end isn't known, and it gets a spinner.
    pub fn new(inputs: &[PathBuf], wanted: bool) -> Self {
        let size = |input: &PathBuf| {
            input
                .metadata()
                .map_or(0, |file| if file.is_dir() { LONG_WORK_BYTES } else { file.len() })
        };
        let bytes: u64 = if wanted { inputs.iter().map(size).sum() } else { 0 };
        if bytes < LONG_WORK_BYTES {
            return Self { bar: ProgressBar::hidden(), is_one_file: false };
        }
        let bar = ProgressBar::new(bytes).with_style(style("{spinner} {elapsed} {wide_msg}"));
        bar.enable_steady_tick(Duration::from_millis(120));
        Self { bar, is_one_file: matches!(inputs, [file] if file.is_file()) }
    }

    /// Notes that the work has come as far as `image`.
    pub fn reached(&self, image: &Image) {
        if self.bar.is_hidden() {
            return;
        }
        if let Some(offset) = image.file_offset.filter(|_| self.is_one_file) {
            self.bar.set_style(style("{spinner} {elapsed} [{bar:24}] {wide_msg}"));
            self.bar.set_position(offset);
        }
        self.bar.set_message(image.to_string().escape_debug().to_string());
    }

    /// Keeps the line out of the way while `print` writes.
    pub fn suspend<R>(&self, print: impl FnOnce() -> R) -> R {
        self.bar.suspend(print)
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template)
        .unwrap_or_else(|_| ProgressStyle::default_spinner())
        .progress_chars("=> ")
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
