//! Little-endian fields, for the tables that the linker writes.

/// Appends fields to a table. Calls chain.
pub(crate) trait Record {
    fn u8(&mut self, value: u8) -> &mut Self;
    fn u16(&mut self, value: u16) -> &mut Self;
    fn u32(&mut self, value: u32) -> &mut Self;
    fn u64(&mut self, value: u64) -> &mut Self;

    /// Appends a string and its terminator, and returns its offset.
    fn string(&mut self, text: &[u8]) -> u32;
}

macro_rules! fields {
    ($($type:ident)*) => {$(
        fn $type(&mut self, value: $type) -> &mut Self {
            self.extend_from_slice(&value.to_le_bytes());
            self
        }
    )*};
}

impl Record for Vec<u8> {
    fields!(u8 u16 u32 u64);

    fn string(&mut self, text: &[u8]) -> u32 {
        let offset = self.len() as u32;
        self.extend_from_slice(text);
        self.push(0);
        offset
    }
}
