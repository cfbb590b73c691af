//! Addresses that remember their section, since in a relocatable object every section starts at 0.

/// An address of code or data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Address {
    /// The address, or in a relocatable object the offset in the section.
    pub value: u64,
    /// In a relocatable object, the index of the section.
    pub section: Option<u32>,
}

impl Address {
    /// The address `distance` bytes further on.
    pub fn plus(self, distance: u64) -> Self {
        Self { value: self.value.wrapping_add(distance), ..self }
    }
}

/// The addresses from `start` up to but not including `end`. Ordered by section, then by address.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct AddressRange {
    /// In a relocatable object, the index of the section.
    pub section: Option<u32>,
    /// The first address.
    pub start: u64,
    /// The address after the last.
    pub end: u64,
}

impl AddressRange {
    /// Whether `address`, of any section, is in the range.
    pub fn contains(&self, address: u64) -> bool {
        (self.start..self.end).contains(&address)
    }
}
