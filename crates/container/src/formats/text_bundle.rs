//! Text bundles: assembly, IR or preprocessed source between comment lines.

use memchr::memmem;

use super::{Entries, bundle};
use crate::region::Region;
use crate::walk::Node;
use crate::{Error, Label};

const COMMENTS: [&str; 3] = ["#", ";", "//"];

fn marker(comment: &str, edge: &str) -> String {
    format!("{comment} __CLANG_OFFLOAD_BUNDLE____{edge}__ ")
}

/// How the bundle's comments start.
fn comment(start: &[u8]) -> Option<&'static str> {
    let text = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start).trim_ascii_start();
    COMMENTS.into_iter().find(|comment| {
        text.starts_with(comment.as_bytes())
            && text.starts_with(marker(comment, "START").as_bytes())
    })
}

pub(super) fn matches(start: &[u8]) -> bool {
    comment(start).is_some()
}

pub(super) fn read(region: &Region, out: &mut Vec<Node>) -> Result<(), Error> {
    let text = &region.bytes[..];
    let comment = comment(text).unwrap_or_default();
    let (opening, closing) = (marker(comment, "START"), format!("\n{}", marker(comment, "END")));
    let find =
        |from: usize, wanted: &str| Some(from + memmem::find(&text[from..], wanted.as_bytes())?);
    let mut entries = Entries::new(&region.place, out);
    let mut position = 0;
    while let Some(id_start) = find(position, &opening).map(|start| start + opening.len()) {
        let start = find(id_start, "\n").map_or(text.len(), |line_end| line_end + 1);
        let id = String::from_utf8_lossy(text[id_start..start].trim_ascii());
        let what = format_args!("the bundle's entry {id}");
        position =
            find(start, &closing).ok_or_else(|| region.malformed(what, "it has no end marker"))?;
        entries.add(
            bundle::target_of(&id),
            Label::Entry(id.to_string()),
            region.part(what, start as u64, (position - start) as u64),
        );
    }
    Ok(())
}
