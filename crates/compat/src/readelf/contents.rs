//! `--hex-dump` and `--string-dump`.

use std::borrow::Cow;

use gcnkit_object::{Section, elf};
use gcnkit_output::Text;

use super::file::File;
use super::layout::{hex_words, printable};
use super::options::Options;

/// The sections that `wanted` gives by name or index, in the order of the file.
fn select<'f, 'a>(file: &'f File<'a>, wanted: &[String]) -> Vec<&'f Section<'a>> {
    let matches = |wanted: &String, section: &Section| match wanted.parse::<usize>() {
        Ok(index) => section.index == index,
        Err(_) => section.name == wanted.as_bytes(),
    };
    for missing in wanted.iter().filter(|w| !file.sections.iter().any(|s| matches(w, s))) {
        let quote = if missing.parse::<usize>().is_ok() { "" } else { "'" };
        file.warn(format_args!("could not find section {quote}{missing}{quote}"));
    }
    file.sections.iter().filter(|section| wanted.iter().any(|w| matches(w, section))).collect()
}

fn contents<'a>(file: &File<'a>, section: &Section, decompress: bool) -> Cow<'a, [u8]> {
    let inflate = || file.or_warn(file.object.uncompressed_data(section));
    let inflated = (decompress && section.has(elf::SHF_COMPRESSED)).then(inflate).flatten();
    inflated.unwrap_or_else(|| file.data(section).into())
}

pub fn write(file: &File, options: &Options, out: &mut Vec<u8>) {
    strings(file, &options.string_dumps, options.decompress, out);
    hex(file, &options.hex_dumps, options.decompress, out);
}

fn strings(file: &File, wanted: &[String], decompress: bool, out: &mut Vec<u8>) {
    for section in select(file, wanted) {
        out.text("\nString dump of section '").text(section.name).text("':\n");
        let mut offset = 0;
        for string in contents(file, section, decompress).split(|&byte| byte == 0) {
            if !string.is_empty() {
                printable(out.format(format_args!("[{offset:6x}] ")), string).push(b'\n');
            }
            offset += string.len() + 1;
        }
    }
}

fn hex(file: &File, wanted: &[String], decompress: bool, out: &mut Vec<u8>) {
    for section in select(file, wanted) {
        out.text("\nHex dump of section '").text(section.name).text("':\n");
        let data = contents(file, section, decompress);
        for (offset, row) in (0..).step_by(16).zip(data.chunks(16)) {
            out.text("0x").hex(section.address.wrapping_add(offset), 8).push(b' ');
            hex_words(out, row, false);
            printable(out.text(" "), row).push(b'\n');
        }
    }
}
