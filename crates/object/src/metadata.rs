//! What the metadata notes say about kernels.

use std::borrow::Cow;

use crate::yaml::token::{Token, Tokens};
use crate::yaml::{self, DecodeError};
use crate::{CodeObject, Error, NT_AMD_HSA_METADATA, NT_AMDGPU_METADATA};

/// One kernel's entry in the metadata. What the entry leaves out is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KernelMetadata<'a> {
    /// Its mangled name.
    pub name: Cow<'a, str>,
    /// The name of its descriptor's symbol.
    pub symbol: Cow<'a, str>,
    /// Vector registers, AGPRs included.
    pub vgprs: Option<u32>,
    /// Accumulation registers.
    pub agprs: Option<u32>,
    /// Scalar registers, VCC and the like included.
    pub sgprs: Option<u32>,
    /// Vector registers spilled.
    pub vgpr_spills: Option<u32>,
    /// Scalar registers spilled.
    pub sgpr_spills: Option<u32>,
    /// Bytes of static LDS for each work-group.
    pub lds: Option<u32>,
    /// Bytes of scratch for each lane, without any dynamic stack.
    pub scratch: Option<u32>,
    /// Bytes of arguments, the hidden ones included.
    pub kernarg_size: Option<u32>,
    /// Lanes of a wave.
    pub wave_size: Option<u32>,
    /// The most lanes that a work-group may have.
    pub max_group_size: Option<u32>,
    /// The lanes that a work-group must have.
    pub required_group_size: Option<u32>,
    /// Whether it recurses or calls through pointers, so that its stack has no known bound.
    pub uses_dynamic_stack: bool,
    /// Most users skip the arguments, which are most of the metadata.
    encoded_arguments: Cow<'a, [u8]>,
}

/// One argument of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Argument {
    /// Its offset in the argument segment.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
    /// `by_value`, `global_buffer`, `hidden_…` and so on.
    pub kind: String,
    /// Its name in the source.
    pub name: Option<String>,
    /// Its type in the source.
    pub type_name: Option<String>,
    /// For a pointer, the address space that it points into.
    pub address_space: Option<String>,
}

impl Argument {
    /// Whether the runtime supplies it.
    pub fn is_hidden(&self) -> bool {
        self.kind.starts_with("hidden_")
    }
}

/// Why a document isn't kernel metadata.
#[derive(Debug, thiserror::Error)]
pub enum MetadataError {
    /// It isn't MessagePack.
    #[error(transparent)]
    Decode(#[from] DecodeError),
    /// A value has the wrong type.
    #[error("expected {0}")]
    Expected(&'static str),
}

type Parsed<T> = Result<T, MetadataError>;

impl<'a> Tokens<'a> {
    /// Calls `field` on each key of a map. It reads the value, or returns `false` to skip it.
    #[inline]
    fn fields(&mut self, mut field: impl FnMut(&[u8], &mut Self) -> Parsed<bool>) -> Parsed<()> {
        let Token::Map(length) = self.next()? else { return Err(MetadataError::Expected("a map")) };
        for _ in 0..length {
            let Token::Text(key) = self.next()? else {
                return Err(MetadataError::Expected("a key"));
            };
            if !field(key, self)? {
                self.skip_value()?;
            }
        }
        Ok(())
    }

    fn list_length(&mut self) -> Parsed<u32> {
        let Token::List(length) = self.next()? else {
            return Err(MetadataError::Expected("a list"));
        };
        Ok(length)
    }

    fn skip_value(&mut self) -> Parsed<&'a [u8]> {
        let (start, opened) = (self.0, self.next()?);
        self.skip_contents(opened)?;
        Ok(&start[..start.len() - self.0.len()])
    }

    fn number(&mut self) -> Parsed<u32> {
        match self.next()? {
            Token::Unsigned(value) => u32::try_from(value).ok(),
            _ => None,
        }
        .ok_or(MetadataError::Expected("a 32-bit number"))
    }

    fn string(&mut self) -> Parsed<Cow<'a, str>> {
        Ok(match self.next()? {
            Token::Text(text) => {
                str::from_utf8(text).map_or_else(|_| String::from_utf8_lossy(text), Cow::Borrowed)
            }
            // An assembler reads a bare `n` or `y`, which are common names, as a Boolean.
            Token::Bool(value) => value.to_string().into(),
            Token::Unsigned(value) => value.to_string().into(),
            _ => return Err(MetadataError::Expected("a string")),
        })
    }

    /// Moves from the start of a document to its kernels, and returns how many there are.
    fn enter_kernels(&mut self) -> Parsed<u32> {
        let Token::Map(length) = self.next()? else { return Err(MetadataError::Expected("a map")) };
        for _ in 0..length {
            if matches!(self.next()?, Token::Text(b"amdhsa.kernels" | b"Kernels")) {
                return self.list_length();
            }
            self.skip_value()?;
        }
        Ok(0)
    }
}

impl<'a> KernelMetadata<'a> {
    /// The entry of a kernel that the metadata doesn't list.
    pub(crate) fn named(name: &'a [u8]) -> Self {
        let name = String::from_utf8_lossy(name);
        Self { symbol: format!("{name}.kd").into(), name, ..Self::default() }
    }

    /// Its arguments in order, the hidden ones included.
    pub fn arguments(&self) -> Result<Vec<Argument>, MetadataError> {
        let mut tokens = Tokens(&self.encoded_arguments);
        let count = if tokens.0.is_empty() { 0 } else { tokens.list_length()? };
        let mut end = 0;
        (0..count).map(|_| read_argument(&mut tokens, &mut end)).collect()
    }

    /// Each key has a second spelling, from code object version 2.
    fn read_field(&mut self, key: &[u8], tokens: &mut Tokens<'a>) -> Parsed<bool> {
        match key {
            b".name" | b"Name" => self.name = tokens.string()?,
            b".symbol" | b"SymbolName" => self.symbol = tokens.string()?,
            b".args" | b"Args" => self.encoded_arguments = tokens.skip_value()?.into(),
            b".vgpr_count" | b"NumVGPRs" => self.vgprs = Some(tokens.number()?),
            b".agpr_count" => self.agprs = Some(tokens.number()?),
            b".sgpr_count" | b"NumSGPRs" => self.sgprs = Some(tokens.number()?),
            b".vgpr_spill_count" | b"NumSpilledVGPRs" => self.vgpr_spills = Some(tokens.number()?),
            b".sgpr_spill_count" | b"NumSpilledSGPRs" => self.sgpr_spills = Some(tokens.number()?),
            b".group_segment_fixed_size" | b"GroupSegmentFixedSize" => {
                self.lds = Some(tokens.number()?)
            }
            b".private_segment_fixed_size" | b"PrivateSegmentFixedSize" => {
                self.scratch = Some(tokens.number()?)
            }
            b".kernarg_segment_size" | b"KernargSegmentSize" => {
                self.kernarg_size = Some(tokens.number()?)
            }
            b".wavefront_size" | b"WavefrontSize" => self.wave_size = Some(tokens.number()?),
            b".max_flat_workgroup_size" | b"MaxFlatWorkGroupSize" => {
                self.max_group_size = Some(tokens.number()?)
            }
            b".uses_dynamic_stack" | b"IsDynamicCallStack" => {
                self.uses_dynamic_stack = tokens.next()? == Token::Bool(true)
            }
            b".reqd_workgroup_size" | b"ReqdWorkGroupSize" => {
                let sides = 0..tokens.list_length()?;
                let multiply =
                    |lanes: u32, _| tokens.number().map(|side| lanes.saturating_mul(side));
                self.required_group_size =
                    Some(sides.into_iter().try_fold(1, multiply)?).filter(|&lanes| lanes > 0);
            }
            b"CodeProps" => {
                // Version 2 leaves out a count of zero.
                (self.vgpr_spills, self.sgpr_spills) = (Some(0), Some(0));
                tokens.fields(|key, tokens| {
                    Ok(key != b"CodeProps" && key != b"Attrs" && self.read_field(key, tokens)?)
                })?;
            }
            b"Attrs" => tokens.fields(|key, tokens| {
                Ok(key == b"ReqdWorkGroupSize" && self.read_field(key, tokens)?)
            })?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn into_owned<'b>(self) -> KernelMetadata<'b> {
        KernelMetadata {
            name: self.name.into_owned().into(),
            symbol: self.symbol.into_owned().into(),
            encoded_arguments: self.encoded_arguments.into_owned().into(),
            ..self
        }
    }
}

/// `end` is where the argument before it ends: version 2 gives alignments, not offsets.
fn read_argument(tokens: &mut Tokens<'_>, end: &mut u32) -> Parsed<Argument> {
    let mut argument = Argument::default();
    tokens.fields(|key, tokens| {
        match key {
            b".offset" => argument.offset = tokens.number()?,
            b"Align" => {
                argument.offset = end.checked_next_multiple_of(tokens.number()?).unwrap_or(*end)
            }
            b".size" | b"Size" => argument.size = tokens.number()?,
            b".value_kind" | b"ValueKind" => argument.kind = snake_case(&tokens.string()?),
            b".name" | b"Name" => argument.name = Some(tokens.string()?.into()),
            b".type_name" | b"TypeName" => argument.type_name = Some(tokens.string()?.into()),
            b".address_space" | b"AddrSpaceQual" => {
                argument.address_space = Some(snake_case(&tokens.string()?))
            }
            _ => return Ok(false),
        }
        Ok(true)
    })?;
    *end = argument.offset.saturating_add(argument.size);
    Ok(argument)
}

/// Version 2's `GlobalBuffer` as `global_buffer`.
fn snake_case(name: &str) -> String {
    let mut words = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && !words.is_empty() {
            words.push('_');
        }
        words.push(letter.to_ascii_lowercase());
    }
    words
}

fn read_kernels(document: &[u8]) -> Parsed<Vec<KernelMetadata<'_>>> {
    let mut tokens = Tokens(document);
    let read = |tokens: &mut _| {
        let mut kernel = KernelMetadata::default();
        Tokens::fields(tokens, |key, tokens| kernel.read_field(key, tokens)).map(|()| kernel)
    };
    (0..tokens.enter_kernels()?).map(|_| read(&mut tokens)).collect()
}

impl<'a> CodeObject<'a> {
    /// The kernels of all the metadata notes, of which a linked image can have several.
    pub fn kernel_metadata(&self) -> Result<Vec<KernelMetadata<'a>>, Error> {
        let mut kernels = Vec::new();
        self.for_each_document(|document| {
            match document {
                Cow::Borrowed(document) => kernels.extend(read_kernels(document)?),
                Cow::Owned(document) => kernels
                    .extend(read_kernels(&document)?.into_iter().map(KernelMetadata::into_owned)),
            }
            Ok(())
        })?;
        Ok(kernels)
    }

    /// The number of kernels in the metadata, without reading them.
    pub(crate) fn described_kernel_count(&self) -> Result<usize, Error> {
        let mut count = 0;
        self.for_each_document(|document| {
            count += Tokens(&document).enter_kernels()? as usize;
            Ok(())
        })?;
        Ok(count)
    }

    /// Calls `visit` on each metadata note as MessagePack, into which version 2's YAML is turned.
    fn for_each_document(
        &self,
        mut visit: impl FnMut(Cow<'a, [u8]>) -> Parsed<()>,
    ) -> Result<(), Error> {
        for note in self.notes()? {
            let malformed = |cause: &dyn std::fmt::Display| {
                Error::malformed("the metadata", self.offset_of(note.data), cause)
            };
            let document = match (note.name, note.kind) {
                (b"AMDGPU", NT_AMDGPU_METADATA) => note.data.into(),
                (b"AMD", NT_AMD_HSA_METADATA) => {
                    let value =
                        yaml::parse(String::from_utf8_lossy(note.data).trim_end_matches('\0'));
                    yaml::encode(&value.map_err(|cause| malformed(&cause))?).into()
                }
                _ => continue,
            };
            visit(document).map_err(|cause| malformed(&cause))?;
        }
        Ok(())
    }
}
