//! Line programs: their headers, their file names, and each step that they take.

mod machine;

pub use machine::{LineAction, LineRow, Machine, Step, Steps};

use crate::info::{Attribute, Dwarf, Unit, Value};
use crate::{Contribution, Problem, Reader, Result, SectionId};
use gimli::{DwForm, DwLnct};

/// The header of a line program.
#[derive(Debug, Clone)]
pub struct LineProgram<'a> {
    /// Its place and size. The body is narrowed to the instructions.
    pub extent: Contribution<'a>,
    /// The version, and the sizes of offsets and addresses.
    pub encoding: gimli::Encoding,
    /// The bytes in a segment selector.
    pub segment_size: u8,
    /// The value of the field that gives the size of the header.
    pub header_length: u64,
    /// What its instructions mean.
    pub machine: Machine<'a>,
    /// The names of the directories.
    pub directories: Vec<Attribute<'a>>,
    /// The files.
    pub files: Vec<File<'a>>,
    dwarf: &'a Dwarf<'a>,
    unit: Option<Unit<'a>>,
    section: SectionId,
}

/// A source file of a line program.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct File<'a> {
    /// Its name.
    pub name: Attribute<'a>,
    /// The index of its directory.
    pub directory: u64,
    /// When it was last changed.
    pub time: Option<u64>,
    /// Its size in bytes.
    pub size: Option<u64>,
    /// The MD5 digest of its text.
    pub md5: Option<&'a [u8]>,
    /// Its text.
    pub source: Option<Attribute<'a>>,
}

impl<'a> File<'a> {
    /// Reads a file in the form of DWARF 2 to 4.
    fn read_old(reader: &mut Reader<'a>, encoding: gimli::Encoding) -> Result<Self> {
        Ok(Self {
            name: Attribute::read_bare(reader, gimli::DW_FORM_string, encoding)?,
            directory: reader.uleb()?,
            time: Some(reader.uleb()?),
            size: Some(reader.uleb()?),
            md5: None,
            source: None,
        })
    }

    /// Reads the directories or the files of DWARF 5, which describe their own fields.
    fn read_table(reader: &mut Reader<'a>, encoding: gimli::Encoding) -> Result<Vec<Self>> {
        let mut fields = Vec::new();
        for _ in 0..reader.u8()? {
            let [content, form] = [reader.uleb()?, reader.uleb()?].map(|n| n.min(0xffff) as u16);
            fields.push((DwLnct(content), DwForm(form)));
        }
        let count = reader.uleb()?;
        if count > reader.rest().len() as u64 {
            return Err(reader.error(Problem::Invalid("number of files", count)));
        }
        (0..count).map(|_| Self::read_fields(reader, &fields, encoding)).collect()
    }

    fn read_fields(
        reader: &mut Reader<'a>,
        fields: &[(DwLnct, DwForm)],
        encoding: gimli::Encoding,
    ) -> Result<Self> {
        let (mut name, mut directory, mut time, mut size, mut md5, mut source) = Default::default();
        for &(content, form) in fields {
            let field = Attribute::read_bare(reader, form, encoding)?;
            match (content, field.value) {
                (gimli::DW_LNCT_path, _) => name = Some(field),
                (gimli::DW_LNCT_directory_index, Value::Constant(index)) => directory = index,
                (gimli::DW_LNCT_timestamp, _) => time = field.unsigned(),
                (gimli::DW_LNCT_size, _) => size = field.unsigned(),
                (gimli::DW_LNCT_MD5, Value::Block(digest)) => md5 = Some(digest),
                (gimli::DW_LNCT_LLVM_source, _) => source = Some(field),
                _ => {}
            }
        }
        let name = name.ok_or_else(|| reader.error(Problem::Malformed("file without a name")))?;
        Ok(Self { name, directory, time, size, md5, source })
    }
}

/// Reads items up to the zero byte that ends their list.
fn until_zero<'a, T>(
    reader: &mut Reader<'a>,
    read: impl Fn(&mut Reader<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    let mut items = Vec::new();
    while reader.rest().first() != Some(&0) {
        items.push(read(reader)?);
    }
    reader.u8().map(|_| items)
}

impl<'a> LineProgram<'a> {
    /// Reads the header of the program at `extent` in `section`, which `unit` refers to.
    pub fn read(
        dwarf: &'a Dwarf<'a>,
        unit: Option<Unit<'a>>,
        section: SectionId,
        mut extent: Contribution<'a>,
    ) -> Result<Self> {
        let (format, body) = (extent.format, &mut extent.body);
        let version = body.version(2..=5)?;
        let (address_size, segment_size) = match version {
            5 => (body.address_size()?, body.u8()?),
            _ => (unit.map_or(8, |unit| unit.header().encoding.address_size), 0),
        };
        let encoding = gimli::Encoding { address_size, format, version };
        let header_length = body.word(format)?;
        let header = &mut body.take(header_length)?;
        let mut program = Self {
            extent,
            encoding,
            segment_size,
            header_length,
            machine: Machine::read(header, version)?,
            directories: Vec::new(),
            files: Vec::new(),
            dwarf,
            unit,
            section,
        };
        if version == 5 {
            program.directories =
                File::read_table(header, encoding)?.iter().map(|d| d.name).collect();
            program.files = File::read_table(header, encoding)?;
        } else {
            let directory =
                |reader: &mut _| Attribute::read_bare(reader, gimli::DW_FORM_string, encoding);
            program.directories = until_zero(header, directory)?;
            program.files = until_zero(header, |reader| File::read_old(reader, encoding))?;
        }
        Ok(program)
    }

    /// The programs in `.debug_line` or `.debug_line.dwo`, whether a unit refers to them or not.
    pub fn all(
        dwarf: &'a Dwarf<'a>,
        section: SectionId,
    ) -> Result<impl Iterator<Item = Result<Self>>> {
        let start_of = |unit: Unit<'a>| {
            let (id, start) = unit.slice(SectionId::Line);
            let offset = unit.top_offset(gimli::DW_AT_stmt_list).filter(|_| id == section)?;
            Some((start.saturating_add(offset), unit))
        };
        let mut owners = rustc_hash::FxHashMap::default();
        for (offset, unit) in dwarf.units().filter_map(start_of) {
            owners.entry(offset).or_insert(unit);
        }
        Ok(dwarf.sections().reader(section)?.contributions().map(move |extent| {
            let extent = extent?;
            Self::read(dwarf, owners.get(&extent.offset).copied(), section, extent)
        }))
    }

    /// The unit that refers to this program.
    pub fn unit(&self) -> Option<Unit<'a>> {
        self.unit
    }

    /// The section that it is in.
    pub fn section(&self) -> SectionId {
        self.section
    }

    /// The number of the first file and of the first directory: 0 in DWARF 5, and 1 before.
    pub fn first_index(&self) -> u64 {
        u64::from(self.encoding.version < 5)
    }

    fn position(&self, index: u64) -> Option<usize> {
        index.checked_sub(self.first_index())?.try_into().ok()
    }

    /// File `index`.
    pub fn file(&self, index: u64) -> Option<&File<'a>> {
        self.files.get(self.position(index)?)
    }

    /// The name of directory `index`.
    pub fn directory(&self, index: u64) -> Option<&'a [u8]> {
        self.text(self.directories.get(self.position(index)?)?)
    }

    /// The string in a field of the header.
    pub fn text(&self, field: &Attribute<'a>) -> Option<&'a [u8]> {
        self.unit
            .map_or_else(|| self.dwarf.string(field.value), |unit| unit.string(field.value))?
            .ok()
    }

    /// The path of file `index`, joined to its directory and to that of the compilation.
    pub fn path(&self, index: u64) -> Option<Vec<u8>> {
        let file = self.file(index)?;
        // In DWARF 5, directory 0 is that of the compilation.
        let needs_root = self.encoding.version < 5 || file.directory != 0;
        let root = self
            .unit
            .filter(|_| needs_root)
            .and_then(|unit| unit.top_string(gimli::DW_AT_comp_dir));
        let mut path = Vec::new();
        for part in [root, self.directory(file.directory), Some(self.text(&file.name)?)] {
            push_path(&mut path, part.unwrap_or_default());
        }
        Some(path)
    }

    /// Runs the program.
    pub fn steps(&self) -> Steps<'a> {
        Steps::new(self.machine, self.extent.body)
    }

    /// The row that covers `address`.
    pub fn row_at(&self, address: u64) -> Option<LineRow> {
        let mut previous: Option<LineRow> = None;
        for row in self.steps().map_while(Result::ok).filter_map(|step| step.row) {
            if previous.is_some_and(|previous| (previous.address..row.address).contains(&address)) {
                return previous;
            }
            previous = Some(row).filter(|row| !row.ends_sequence);
        }
        None
    }
}

/// Appends `part`, or replaces the path by it if it is absolute on Unix or on Windows.
fn push_path(path: &mut Vec<u8>, part: &[u8]) {
    if matches!(part, [b'/', ..] | [b'\\', b'\\', ..] | [_, b':', b'/' | b'\\', ..]) {
        path.clear();
    } else if !part.is_empty() && path.last().is_some_and(|&last| last != b'/') {
        path.push(b'/');
    }
    path.extend_from_slice(part);
}
