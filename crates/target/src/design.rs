//! Groups of GPUs that behave alike. Other crates key their own facts by these, not by names.

/// The major ISA version, which decides the instruction encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum Generation {
    Gfx6,
    Gfx7,
    Gfx8,
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

/// GPUs with the same hazards, the same kind of scratch and the same layout of a saved wave.
///
/// Code that depends on these matches with no wildcard, so the compiler lists what a new design
/// has to say.
///
/// ```
/// use gcnkit_target::{Design, Processor};
///
/// assert_eq!(Processor::by_name("gfx1036").unwrap().design, Design::Gfx103);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Design {
    /// GCN 1.
    Gfx6,
    /// GCN 2.
    Gfx7,
    /// GCN 3 and 4.
    Gfx8,
    /// GCN 5, or Vega.
    Gfx900,
    /// CDNA 1.
    Gfx908,
    /// CDNA 2.
    Gfx90a,
    /// CDNA 3.
    Gfx942,
    /// CDNA 4.
    Gfx950,
    /// RDNA 1.
    Gfx101,
    /// RDNA 2.
    Gfx103,
    /// RDNA 3.
    Gfx110,
    /// RDNA 3.5.
    Gfx115,
    /// RDNA 4.
    Gfx120,
    /// gfx1250 and gfx1251.
    Gfx125,
}

impl Design {
    /// Its major ISA version.
    pub fn generation(self) -> Generation {
        use Design::*;
        match self {
            Gfx6 => Generation::Gfx6,
            Gfx7 => Generation::Gfx7,
            Gfx8 => Generation::Gfx8,
            Gfx900 | Gfx908 | Gfx90a | Gfx942 | Gfx950 => Generation::Gfx9,
            Gfx101 | Gfx103 => Generation::Gfx10,
            Gfx110 | Gfx115 => Generation::Gfx11,
            Gfx120 | Gfx125 => Generation::Gfx12,
        }
    }

    /// Whether the hardware sets up scratch, so that a stack pointer counts the bytes of one lane.
    /// Otherwise the kernel does, and it counts those of the whole wave.
    pub fn has_architected_scratch(self) -> bool {
        matches!(self, Self::Gfx942 | Self::Gfx950) || self.generation() >= Generation::Gfx11
    }
}
