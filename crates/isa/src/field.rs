//! Where values lie in an instruction's word.

/// Up to four runs of `(lowest bit, width)`, the least significant first. Unused runs have no
/// width, and a run beyond the word reads as zero.
#[derive(Clone, Copy, Debug)]
pub struct Field(pub [(u8, u8); 4]);

impl Field {
    #[inline(always)]
    pub fn get(self, word: u128) -> u64 {
        match self.0 {
            [(low, width), (_, 0), ..] if low < 128 => (word >> low) as u64 & ones(width),
            _ => self.gather(word),
        }
    }

    fn gather(self, word: u128) -> u64 {
        let run = |low: u8, width| word.checked_shr(low.into()).unwrap_or(0) as u64 & ones(width);
        self.0.iter().rfold(0, |value, &(low, width)| value << width | run(low, width))
    }

    /// The word that has the low bits of `value` here and nothing else.
    #[inline]
    pub fn place(self, mut value: u64) -> u128 {
        let mut word = 0;
        for (low, width) in self.0.into_iter().take_while(|run| run.1 != 0) {
            word |= u128::from(value & ones(width)).checked_shl(low.into()).unwrap_or(0);
            value >>= width;
        }
        word
    }

    #[inline]
    pub fn mask(self) -> u128 {
        self.place(u64::MAX)
    }

    #[inline]
    pub fn width(self) -> u8 {
        self.0.iter().map(|run| run.1).sum()
    }

    /// The largest value that it holds.
    pub fn max(self) -> u64 {
        ones(self.width())
    }

    pub fn get_signed(self, word: u128) -> i64 {
        let spare = 64 - u32::from(self.width());
        (self.get(word) << spare) as i64 >> spare
    }
}

/// One bit of the word, or none if beyond it.
#[derive(Clone, Copy, Debug)]
pub struct Bit(pub u8);

impl Bit {
    #[inline(always)]
    pub fn exists(self) -> bool {
        self.0 < 128
    }

    #[inline(always)]
    pub fn is_set(self, word: u128) -> bool {
        self.exists() && word >> self.0 & 1 == 1
    }

    #[inline]
    pub fn mask(self) -> u128 {
        if self.exists() { 1 << self.0 } else { 0 }
    }
}

/// `width` ones, for a width under 64.
#[inline(always)]
pub const fn ones(width: u8) -> u64 {
    (1 << (width & 63)) - 1
}
