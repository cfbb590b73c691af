//! The DWARF numbers of AMDGPU registers.

use std::fmt;

/// A register, by its DWARF number.
///
/// A vector register is one storage for the whole wave, with lane `l` in bytes `4l..4l+4`, so it
/// has one number for each wave size.
///
/// ```
/// use gcnkit_debuginfo::Register;
/// assert_eq!(Register::sgpr(33), Some(Register(65)));
/// assert_eq!(Register::parse("v40", 64), Some(Register(2600)));
/// assert_eq!(Register(1576).to_string(), "v40");
/// assert_eq!(Register(1576).size(), Some(128));
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(pub u32);

/// A kind of register.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum RegisterKind {
    /// The program counter, which is also the return address column.
    Pc,
    /// The mask of active lanes.
    Exec,
    /// The vector condition code.
    Vcc,
    /// The wave's status.
    Status,
    /// A scalar register.
    Sgpr,
    /// A vector register.
    Vgpr,
    /// An accumulation register.
    Agpr,
}

use RegisterKind::*;

/// Registers of one kind with consecutive numbers.
struct Run {
    first_number: u32,
    count: u32,
    kind: RegisterKind,
    first_index: u32,
    /// The wave size that these numbers are for, or 0 for both.
    lanes: u32,
    bytes: u32,
}

const fn run(
    number: u32,
    count: u32,
    kind: RegisterKind,
    index: u32,
    lanes: u32,
    bytes: u32,
) -> Run {
    Run { first_number: number, count, kind, first_index: index, lanes, bytes }
}

/// The most used come first.
const RUNS: [Run; 13] = [
    run(2560, 512, Vgpr, 0, 64, 256),
    run(32, 64, Sgpr, 0, 0, 4),
    run(1536, 512, Vgpr, 0, 32, 128),
    run(16, 1, Pc, 0, 0, 8),
    run(1088, 42, Sgpr, 64, 0, 4),
    run(3072, 256, Agpr, 0, 64, 256),
    run(17, 1, Exec, 0, 64, 8),
    run(1, 1, Exec, 0, 32, 4),
    run(2048, 256, Agpr, 0, 32, 128),
    run(3584, 512, Vgpr, 512, 32, 128),
    run(768, 1, Vcc, 0, 64, 8),
    run(512, 1, Vcc, 0, 32, 4),
    run(128, 1, Status, 0, 0, 4),
];

const NAMES: [(RegisterKind, &str); 7] = [
    (Pc, "pc"),
    (Exec, "exec"),
    (Vcc, "vcc"),
    (Status, "status"),
    (Sgpr, "s"),
    (Vgpr, "v"),
    (Agpr, "a"),
];

impl RegisterKind {
    /// Whether there are many registers of this kind, told apart by an index.
    pub fn is_indexed(self) -> bool {
        matches!(self, Sgpr | Vgpr | Agpr)
    }

    /// Whether a register of this kind has 32 bits for each lane.
    pub fn is_vector(self) -> bool {
        matches!(self, Vgpr | Agpr)
    }
}

impl Register {
    /// The program counter and return address column.
    pub const PC: Self = Self(16);
    /// s32, the stack pointer of LLVM's calling convention.
    pub const STACK_POINTER: Self = Self(64);
    /// s33, the frame pointer of LLVM's calling convention.
    pub const FRAME_POINTER: Self = Self(65);

    /// Register `index` of `kind` in a wave of `lanes` lanes, if it has a number.
    pub fn new(kind: RegisterKind, index: u32, lanes: u32) -> Option<Self> {
        let fits = |run: &&Run| run.kind == kind && (run.lanes == 0 || run.lanes == lanes);
        RUNS.iter().filter(fits).find_map(|run| {
            let position = index.checked_sub(run.first_index)?;
            (position < run.count).then(|| Self(run.first_number + position))
        })
    }

    /// Scalar register `index`.
    pub fn sgpr(index: u32) -> Option<Self> {
        Self::new(Sgpr, index, 0)
    }

    /// The register that assembly calls `name`, in a wave of `lanes` lanes.
    pub fn parse(name: &str, lanes: u32) -> Option<Self> {
        let (name, lanes) = match name.strip_suffix("_lo") {
            Some(mask @ ("exec" | "vcc")) => (mask, 32),
            _ => (name, lanes),
        };
        NAMES.iter().find_map(|&(kind, prefix)| {
            let index = match name.strip_prefix(prefix)? {
                "" if !kind.is_indexed() => 0,
                digits if kind.is_indexed() && !digits.starts_with('+') => digits.parse().ok()?,
                _ => return None,
            };
            Self::new(kind, index, lanes)
        })
    }

    fn run(self) -> Option<&'static Run> {
        RUNS.iter().find(|run| self.0.wrapping_sub(run.first_number) < run.count)
    }

    /// The kind and the index within it, or `None` if the number is reserved.
    pub fn identity(self) -> Option<(RegisterKind, u32)> {
        self.run().map(|run| (run.kind, self.0 - run.first_number + run.first_index))
    }

    /// The kind, or `None` if the number is reserved.
    pub fn kind(self) -> Option<RegisterKind> {
        self.run().map(|run| run.kind)
    }

    /// The size in bytes, all lanes together, or `None` if the number is reserved.
    pub fn size(self) -> Option<u32> {
        self.run().map(|run| run.bytes)
    }

    /// The wave size that the number implies, if it implies one.
    pub fn lanes(self) -> Option<u32> {
        self.run().map(|run| run.lanes).filter(|&lanes| lanes != 0)
    }
}

/// The name in assembly, or `reg` and the number if that is reserved.
impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((kind, index)) = self.identity() else { return write!(f, "reg{}", self.0) };
        let name = NAMES[kind as usize].1;
        match kind {
            Sgpr | Vgpr | Agpr => write!(f, "{name}{index}"),
            Exec | Vcc if self.lanes() == Some(32) => write!(f, "{name}_lo"),
            _ => f.write_str(name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_those_of_the_amdgpu_guide() {
        let wave64 = [("s63", 95), ("s64", 1088), ("s105", 1129), ("a0", 3072), ("exec", 17)];
        let wave32 = [("v511", 2047), ("v512", 3584), ("a255", 2303), ("exec", 1), ("vcc", 512)];
        for (lanes, rows) in [(64, wave64), (32, wave32)] {
            for (name, number) in rows {
                assert_eq!(Register::parse(name, lanes), Some(Register(number)), "{name}");
            }
        }
        assert_eq!(Register::parse("s106", 64), None);
    }

    #[test]
    fn every_name_parses_back() {
        for register in (0..4200).map(Register).filter(|register| register.kind().is_some()) {
            let lanes = register.lanes().unwrap_or(64);
            assert_eq!(Register::parse(&register.to_string(), lanes), Some(register));
        }
    }
}
