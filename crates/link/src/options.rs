//! What to link, and how.

/// A relocatable object, an archive of them, or a linked code object to import symbols from.
#[derive(Debug, Clone)]
pub struct Input<'a> {
    /// Names it in errors, and in `DT_NEEDED` if it is a code object with no `DT_SONAME`.
    pub name: String,
    /// Its contents.
    pub data: &'a [u8],
    /// Whether every member of an archive is linked, and not only those that are referred to.
    pub whole_archive: bool,
    /// Whether an object is linked only if it is referred to, as if it were in an archive.
    pub lazy: bool,
    /// Whether a code object gets its `DT_NEEDED` only if it is referred to.
    pub as_needed: bool,
}

impl<'a> Input<'a> {
    /// An input that is treated in the usual way.
    pub fn new(name: impl Into<String>, data: &'a [u8]) -> Self {
        Self { name: name.into(), data, whole_archive: false, lazy: false, as_needed: false }
    }
}

/// How to link. The default gives a self-contained code object: undefined symbols are errors.
#[derive(Debug, Clone)]
pub struct Options {
    /// Leaves undefined symbols for the loader to find.
    pub allow_undefined: bool,
    /// Takes the first of several strong definitions.
    pub allow_duplicates: bool,
    /// Allows dynamic relocations in read-only sections.
    pub allow_text_relocations: bool,
    /// Which references to exported symbols the loader resolves.
    pub binding: Binding,
    /// Removes sections that nothing exported can reach.
    pub gc_sections: bool,
    /// Keeps one copy of equal strings and constants.
    pub merge: bool,
    /// Symbols to treat as referred to.
    pub required: Vec<String>,
    /// Symbols to define.
    pub definitions: Vec<(String, SymbolValue)>,
    /// The symbol whose address is `e_entry`, if it is defined.
    pub entry: String,
    /// `DT_SONAME`.
    pub soname: Option<String>,
    /// Which hash tables index the dynamic symbols.
    pub hash_style: HashStyle,
    /// What is left out.
    pub strip: Strip,
    /// Which local symbols are left out.
    pub discard: Discard,
    /// The `NT_GNU_BUILD_ID` note, if there is to be one.
    pub build_id: Option<BuildId>,
    /// How `.debug_*` sections are compressed, if they are.
    pub compress_debug: Option<Compression>,
    /// Adds `.eh_frame_hdr`.
    pub eh_frame_header: bool,
    /// Stores the addend of a dynamic relocation at its place too.
    pub apply_dynamic_relocations: bool,
    /// Gives data that only the loader writes a `PT_GNU_RELRO` segment.
    pub relro: bool,
    /// Sets `DF_BIND_NOW`.
    pub bind_now: bool,
    /// The alignment of segments: a power of two, at most [`MAX_ALIGNMENT`](crate::MAX_ALIGNMENT).
    pub page_size: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            allow_undefined: false,
            allow_duplicates: false,
            allow_text_relocations: false,
            binding: Binding::DynamicWherePossible,
            gc_sections: false,
            merge: true,
            required: Vec::new(),
            definitions: Vec::new(),
            entry: "_start".to_owned(),
            soname: None,
            hash_style: HashStyle::Both,
            strip: Strip::Nothing,
            discard: Discard::MergedLabels,
            build_id: None,
            compress_debug: None,
            eh_frame_header: false,
            apply_dynamic_relocations: false,
            relro: true,
            bind_now: false,
            page_size: 0x1000,
        }
    }
}

/// Who resolves references to a symbol that is defined here with default visibility.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    /// The loader, so a PC-relative reference is an error.
    Dynamic,
    /// The loader, except for PC-relative references.
    DynamicWherePossible,
    /// The linker for functions, and otherwise as [`Binding::Dynamic`].
    LocalFunctions,
    /// The linker.
    Local,
}

/// The value of a symbol in [`Options::definitions`].
#[derive(Debug, Clone)]
pub enum SymbolValue {
    /// An absolute value.
    Number(u64),
    /// The same as another symbol.
    Alias(String),
}

/// The hash tables for dynamic symbols.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HashStyle {
    /// `.hash`.
    Sysv,
    /// `.gnu.hash`.
    Gnu,
    /// Both.
    Both,
}

/// What is left out of the output.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Strip {
    /// Nothing.
    Nothing,
    /// Debug sections.
    Debug,
    /// Debug sections and `.symtab`.
    All,
}

/// Which local symbols are left out of `.symtab`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Discard {
    /// None.
    Nothing,
    /// `.L` labels in merged sections, which an assembler keeps only for the linker's sake.
    MergedLabels,
    /// All `.L` labels.
    Labels,
    /// All.
    All,
}

/// The contents of the build ID.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BuildId {
    /// This many bytes, at most 32, of the image's SHA-256 digest.
    Digest(usize),
    /// These bytes.
    Given(Vec<u8>),
}

/// A method of compressing sections.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    /// `ELFCOMPRESS_ZLIB`.
    Zlib,
    /// `ELFCOMPRESS_ZSTD`.
    Zstd,
}
