//! What a compiler has: functions, globals, and debug information about both.
//!
//! A [`Module`] is an [`Emitter`] that also knows the rules for these. With debug information, or
//! with frames forced, every function gets an FDE in `.debug_frame`; with neither there is no frame
//! section; and there is never an `.eh_frame`, since AMDGPU has no exceptions.

mod entries;
mod types;
mod variables;

use std::ops::{Deref, DerefMut};

pub use gimli::{DwAte, DwLang, constants};
pub use types::{Member, Type, TypeId};
use variables::Described;
pub use variables::{Fragment, Storage, Value, Variable, VariableId};

use crate::section::flags;
use crate::{
    Binding, Config, Emitter, Error, Expr, FinishError, FrameSections, LateError, Section,
    SourceFile, Symbol, SymbolType, Visibility,
};

/// A global in a section whose name starts with this describes the code, and is never loaded.
const COMMENT_PREFIX: &str = ".AMDGPU.comment.";

const KERNEL_ALIGNMENT: u64 = 256;
const FUNCTION_ALIGNMENT: u64 = 4;

/// The source that a module is compiled from.
#[derive(Clone, Debug)]
pub struct CompileUnit {
    /// The main file, which is file 0 of [`Location`](crate::Location)s.
    pub file: SourceFile,
    /// The compiler's name and version.
    pub producer: String,
    /// The source language.
    pub language: DwLang,
}

/// What the source calls something, and where.
#[derive(Clone, Debug)]
pub struct Declaration {
    /// Its name in the source.
    pub name: String,
    /// The number of its file.
    pub file: u32,
    /// Its line.
    pub line: u32,
    /// Its type; for a function, the type that it returns.
    pub type_id: Option<TypeId>,
}

impl Declaration {
    /// Something on `line` of the main file, with no type.
    pub fn new(name: &str, line: u32) -> Self {
        Self { name: name.into(), file: 0, line, type_id: None }
    }

    /// Gives it a type.
    pub fn of_type(self, type_id: TypeId) -> Self {
        Self { type_id: Some(type_id), ..self }
    }
}

/// A function or a kernel.
#[derive(Clone, Debug)]
pub struct Function {
    /// Its symbol's name.
    pub name: String,
    /// Who can see it.
    pub binding: Binding,
    /// Whether it is launched rather than called. A kernel needs a descriptor too.
    pub is_kernel: bool,
    /// Where its code goes.
    pub section: Section,
    /// Its entry in the debug information, if it has one.
    pub subprogram: Option<Declaration>,
}

impl Function {
    /// A global function in `.text`, with no subprogram.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            binding: Binding::Global,
            is_kernel: false,
            section: Section::named(".text"),
            subprogram: None,
        }
    }

    /// The same, but a kernel.
    pub fn kernel(name: &str) -> Self {
        Self { is_kernel: true, ..Self::new(name) }
    }
}

/// A global variable or constant.
#[derive(Clone, Debug)]
pub struct Global<'a> {
    /// Its symbol's name.
    pub name: &'a str,
    /// Its initial bytes.
    pub data: &'a [u8],
    /// Who can see it.
    pub binding: Binding,
    /// Whether it is never written.
    pub is_constant: bool,
    /// A power of two.
    pub alignment: u64,
    /// Its section, if not `.rodata` or `.data`. One named `.AMDGPU.comment.*` gets no flags, and so
    /// is never loaded.
    pub section: Option<&'a str>,
    /// Its entry in the debug information, if it has one.
    pub declaration: Option<Declaration>,
}

impl<'a> Global<'a> {
    /// A writable global that every object can see, aligned to four bytes.
    pub fn new(name: &'a str, data: &'a [u8]) -> Self {
        Self {
            name,
            data,
            binding: Binding::Global,
            is_constant: false,
            alignment: 4,
            section: None,
            declaration: None,
        }
    }

    fn home(&self) -> Section {
        let name = self.section.unwrap_or(if self.is_constant { ".rodata" } else { ".data" });
        Section::named(name).with_flags(match self.is_constant {
            _ if name.starts_with(COMMENT_PREFIX) => 0,
            true => flags::ALLOC,
            false => flags::ALLOC | flags::WRITE,
        })
    }
}

/// A function that has begun.
struct Body {
    function: Function,
    symbol: Symbol,
    /// Labels that the linker can't move to another definition, as it might the symbol.
    start: Symbol,
    end: Symbol,
    variables: Vec<Described>,
    /// The last label made for a variable, and the emitter's progress at it.
    last_label: (Symbol, u64),
}

/// Builds an object or its text from functions and globals. It dereferences to its [`Emitter`], for
/// instructions, labels, lines, frame rules, descriptors and metadata.
pub struct Module {
    emitter: Emitter,
    unit: Option<CompileUnit>,
    has_frames: bool,
    /// Whether it has been said where frames go.
    has_frame_section: bool,
    types: Vec<Type>,
    globals: Vec<(Symbol, Binding, Declaration)>,
    finished: Vec<Body>,
    open: Option<Body>,
}

impl Module {
    /// A module with no debug information and no frames.
    pub fn new(config: Config) -> Self {
        Self {
            emitter: Emitter::new(config),
            unit: None,
            has_frames: false,
            has_frame_section: false,
            types: Vec::new(),
            globals: Vec::new(),
            finished: Vec::new(),
            open: None,
        }
    }

    /// A module with a frame for each function, and no other debug information.
    pub fn with_forced_frames(config: Config) -> Self {
        Self { has_frames: true, ..Self::new(config) }
    }

    /// A module with debug information, in DWARF 5, and a frame for each function.
    pub fn with_debug_info(config: Config, mut unit: CompileUnit) -> Result<Self, Error> {
        if unit.file.directory.is_empty() {
            unit.file.directory = config.compilation_directory.clone().into();
        }
        let mut module = Self::with_forced_frames(config);
        module.emitter.file(0, unit.file.clone())?;
        module.unit = Some(unit);
        Ok(module)
    }

    /// Whether functions have frames, and so take [`Emitter::cfi`] rules.
    pub fn has_frames(&self) -> bool {
        self.has_frames
    }

    /// Begins a function, whose instructions follow, and returns its symbol.
    pub fn begin_function(&mut self, function: Function) -> Result<Symbol, Error> {
        if self.open.is_some() {
            return Err(Error::Invalid("the last function has not ended"));
        }
        self.check(function.subprogram.as_ref())?;
        let emitter = &mut self.emitter;
        emitter.switch_section(
            &function
                .section
                .clone()
                .with_flags(function.section.flags | flags::ALLOC | flags::EXECUTE),
        )?;
        let symbol = emitter.symbol(&function.name);
        if function.is_kernel {
            emitter.set_visibility(symbol, Visibility::Protected);
        }
        let alignment = if function.is_kernel { KERNEL_ALIGNMENT } else { FUNCTION_ALIGNMENT };
        define(emitter, symbol, function.binding, SymbolType::Function, alignment)?;
        let (start, end) =
            (emitter.named_temporary("func_begin"), emitter.named_temporary("func_end"));
        emitter.label(start)?;
        if self.has_frames {
            if !std::mem::replace(&mut self.has_frame_section, true) {
                emitter.frame_sections(FrameSections::DEBUG);
            }
            emitter.begin_frame(false)?;
        }
        let last_label = (start, emitter.progress);
        self.open = Some(Body { function, symbol, start, end, variables: Vec::new(), last_label });
        Ok(symbol)
    }

    /// Ends the function.
    pub fn end_function(&mut self) -> Result<(), Error> {
        let body = self.open.take().ok_or(Error::Invalid("no function has begun"))?;
        self.emitter.label(body.end)?;
        self.emitter.set_size(body.symbol, Expr::Difference(body.end, body.symbol));
        self.finished.push(body);
        if self.has_frames { self.emitter.end_frame() } else { Ok(()) }
    }

    /// Defines a global, and returns its symbol. The current section stays as it is.
    pub fn global(&mut self, global: &Global) -> Result<Symbol, Error> {
        self.check(global.declaration.as_ref())?;
        let symbol = self.emitter.symbol(global.name);
        self.emitter.in_section(&global.home(), |emitter| {
            define(emitter, symbol, global.binding, SymbolType::Object, global.alignment)?;
            emitter.bytes(global.data);
            emitter.set_size(symbol, (global.data.len() as i64).into());
            Ok(())
        })?;
        self.globals.extend(
            global.declaration.clone().map(|declaration| (symbol, global.binding, declaration)),
        );
        Ok(symbol)
    }

    fn check(&self, declaration: Option<&Declaration>) -> Result<(), Error> {
        match declaration {
            Some(_) if self.unit.is_none() => {
                Err(Error::Invalid("the module has no debug information"))
            }
            Some(declaration) if !self.emitter.has_file(declaration.file) => {
                Err(Error::Invalid("unassigned file number"))
            }
            _ => declaration
                .and_then(|declaration| declaration.type_id)
                .map_or(Ok(()), |id| self.size_of(id).map(drop)),
        }
    }

    /// Adds the debug information, and returns the object or the text.
    pub fn finish(mut self) -> Result<Vec<u8>, FinishError> {
        let result = match self.unit.take() {
            _ if self.open.is_some() => Err(Error::Invalid("the last function has not ended")),
            Some(unit) => entries::write(&mut self, &unit),
            None => Ok(()),
        };
        self.emitter.errors.extend(result.err().map(|error| LateError { origin: 0, error }));
        self.emitter.finish()
    }
}

fn define(
    emitter: &mut Emitter,
    symbol: Symbol,
    binding: Binding,
    kind: SymbolType,
    alignment: u64,
) -> Result<(), Error> {
    if binding != Binding::Local {
        emitter.set_binding(symbol, binding);
    }
    emitter.align(alignment)?;
    emitter.set_type(symbol, kind);
    emitter.label(symbol)
}

impl Deref for Module {
    type Target = Emitter;

    fn deref(&self) -> &Emitter {
        &self.emitter
    }
}

impl DerefMut for Module {
    fn deref_mut(&mut self) -> &mut Emitter {
        &mut self.emitter
    }
}
