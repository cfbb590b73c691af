//! The rules of call frame information: their directives, operands and bytes.

use gcnkit_debuginfo::constants::DW_CFA_LLVM_DEF_ASPACE_CFA;
use gcnkit_debuginfo::expr::Opcode;
use gimli::constants::*;

use super::WORD;
use crate::Error;
use crate::object::push_leb;

/// A rule for unwinding, which holds from the current place on. Each says what its operands are.
/// Registers are DWARF numbers, offsets are in bytes and sizes in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cfi {
    /// `register, offset`: the canonical frame address (CFA) is their sum.
    DefCfa,
    /// `register`: the CFA counts from it now.
    DefCfaRegister,
    /// `offset`: the CFA is that far from its register now.
    DefCfaOffset,
    /// `change`: adds to that offset.
    AdjustCfaOffset,
    /// `register, offset, address space`: the CFA is their sum, in that space.
    DefAspaceCfa,
    /// `register, offset`: it is saved that far from the CFA.
    Offset,
    /// `register, offset`: it is saved that far from the CFA's register.
    RelOffset,
    /// `register, offset`: its value is the CFA plus the offset.
    ValOffset,
    /// `register, other`: it is saved in the other.
    Register,
    /// `register`: it has the rule that it had at the start.
    Restore,
    /// `register`: its value is lost.
    Undefined,
    /// `register`: it is unchanged.
    SameValue,
    /// Saves all rules.
    RememberState,
    /// Brings back the rules saved last.
    RestoreState,
    /// SPARC's register window; AMDGPU has no use for it.
    WindowSave,
    /// `byte, …`: instructions that are already encoded.
    Escape,
    /// `register, low, size, high, size`: it is saved in two others.
    RegisterPair,
    /// `register`, then `vgpr, lane, size` once or more: it is saved in those lanes.
    VectorRegisters,
    /// `register, lane size, mask, mask size, offset`: its lanes that `mask` had on entry are
    /// saved that far from the CFA.
    VectorOffset,
    /// `register, copy, lane size, mask, mask size`: those lanes are saved in `copy`.
    VectorRegisterMask,
    /// `register`: it holds the return address, throughout the function.
    ReturnColumn,
    /// Marks the function as a signal handler.
    SignalFrame,
}

/// What an operand of a [`Cfi`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CfiOperand {
    /// A DWARF register number.
    Register,
    /// Any other number.
    Number,
}

use CfiOperand::{Number as N, Register as R};

/// Each rule with its directive, its operands, and how many of the last ones may repeat.
#[rustfmt::skip]
const RULES: [(Cfi, &str, &[CfiOperand], usize); 22] = [
    (Cfi::DefCfa,             ".cfi_def_cfa",                   &[R, N],          0),
    (Cfi::DefCfaRegister,     ".cfi_def_cfa_register",          &[R],             0),
    (Cfi::DefCfaOffset,       ".cfi_def_cfa_offset",            &[N],             0),
    (Cfi::AdjustCfaOffset,    ".cfi_adjust_cfa_offset",         &[N],             0),
    (Cfi::DefAspaceCfa,       ".cfi_llvm_def_aspace_cfa",       &[R, N, N],       0),
    (Cfi::Offset,             ".cfi_offset",                    &[R, N],          0),
    (Cfi::RelOffset,          ".cfi_rel_offset",                &[R, N],          0),
    (Cfi::ValOffset,          ".cfi_val_offset",                &[R, N],          0),
    (Cfi::Register,           ".cfi_register",                  &[R, R],          0),
    (Cfi::Restore,            ".cfi_restore",                   &[R],             0),
    (Cfi::Undefined,          ".cfi_undefined",                 &[R],             0),
    (Cfi::SameValue,          ".cfi_same_value",                &[R],             0),
    (Cfi::RememberState,      ".cfi_remember_state",            &[],              0),
    (Cfi::RestoreState,       ".cfi_restore_state",             &[],              0),
    (Cfi::WindowSave,         ".cfi_window_save",               &[],              0),
    (Cfi::Escape,             ".cfi_escape",                    &[N],             1),
    (Cfi::RegisterPair,       ".cfi_llvm_register_pair",        &[R, R, N, R, N], 0),
    (Cfi::VectorRegisters,    ".cfi_llvm_vector_registers",     &[R, R, N, N],    3),
    (Cfi::VectorOffset,       ".cfi_llvm_vector_offset",        &[R, N, R, N, N], 0),
    (Cfi::VectorRegisterMask, ".cfi_llvm_vector_register_mask", &[R, R, N, R, N], 0),
    (Cfi::ReturnColumn,       ".cfi_return_column",             &[R],             0),
    (Cfi::SignalFrame,        ".cfi_signal_frame",              &[],              0),
];

impl Cfi {
    /// Every rule.
    pub fn all() -> impl Iterator<Item = Self> {
        RULES.iter().map(|row| row.0)
    }

    /// Its directive, such as `.cfi_offset`.
    pub fn directive(self) -> &'static str {
        RULES[self as usize].1
    }

    /// What its operand number `index` is, if it can have that many.
    pub fn operand(self, index: usize) -> Option<CfiOperand> {
        let (_, _, operands, repeating) = RULES[self as usize];
        let first_repeating = operands.len() - repeating;
        match index.checked_sub(operands.len()) {
            None => Some(operands[index]),
            Some(beyond) => Some(operands[first_repeating + beyond.checked_rem(repeating)?]),
        }
    }

    pub(super) fn check(self, operands: &[i64]) -> Result<(), Error> {
        let (_, _, expected, repeating) = RULES[self as usize];
        if !operands
            .len()
            .checked_sub(expected.len())
            .is_some_and(|more| more.is_multiple_of(repeating))
        {
            return Err(Error::Invalid("wrong number of operands"));
        }
        let is_bad = |&(index, &value): &(usize, &i64)| {
            self.operand(index) == Some(R) && u32::try_from(value).is_err()
        };
        match operands.iter().enumerate().find(is_bad) {
            Some((_, &value)) => {
                Err(Error::OutOfRange { value, place: "a register number".into() })
            }
            None => Ok(()),
        }
    }
}

/// The instructions of one function, and what encoding more of them needs to know.
#[derive(Default)]
pub(super) struct Program {
    pub bytes: Vec<u8>,
    cfa_offset: i64,
    remembered_offsets: Vec<i64>,
}

impl Program {
    /// Appends `rule`, whose operands have been checked.
    pub fn push(&mut self, rule: Cfi, operands: &[i64]) -> Result<(), Error> {
        let operand = |index: usize| operands.get(index).copied().unwrap_or(0);
        let (register, offset) = (operand(0), operand(1));
        match rule {
            Cfi::DefCfa | Cfi::DefAspaceCfa => {
                self.cfa_offset = offset;
                self.plain(
                    if rule == Cfi::DefCfa { DW_CFA_def_cfa } else { DW_CFA_LLVM_DEF_ASPACE_CFA },
                    operands,
                );
            }
            Cfi::DefCfaOffset | Cfi::AdjustCfaOffset => {
                let base = if rule == Cfi::AdjustCfaOffset { self.cfa_offset } else { 0 };
                self.cfa_offset = base.wrapping_add(operand(0));
                self.plain(DW_CFA_def_cfa_offset, &[self.cfa_offset]);
            }
            Cfi::Offset | Cfi::RelOffset | Cfi::ValOffset => {
                let base = if rule == Cfi::RelOffset { self.cfa_offset } else { 0 };
                self.saved_at(rule == Cfi::ValOffset, register, offset.wrapping_sub(base))?;
            }
            Cfi::Restore if register < 64 => self.bytes.push(DW_CFA_restore.0 | register as u8),
            Cfi::Restore => self.plain(DW_CFA_restore_extended, operands),
            Cfi::DefCfaRegister => self.plain(DW_CFA_def_cfa_register, operands),
            Cfi::Register => self.plain(DW_CFA_register, operands),
            Cfi::Undefined => self.plain(DW_CFA_undefined, operands),
            Cfi::SameValue => self.plain(DW_CFA_same_value, operands),
            Cfi::WindowSave => self.plain(DW_CFA_GNU_window_save, operands),
            Cfi::RememberState => {
                self.remembered_offsets.push(self.cfa_offset);
                self.plain(DW_CFA_remember_state, operands);
            }
            Cfi::RestoreState => {
                let unmatched = Error::Invalid("CFI state restore without previous remember");
                self.cfa_offset = self.remembered_offsets.pop().ok_or(unmatched)?;
                self.plain(DW_CFA_restore_state, operands);
            }
            Cfi::Escape => self.bytes.extend(operands.iter().map(|&byte| byte as u8)),
            Cfi::ReturnColumn | Cfi::SignalFrame => {}
            Cfi::RegisterPair
            | Cfi::VectorRegisters
            | Cfi::VectorOffset
            | Cfi::VectorRegisterMask => {
                let location = saved_location(rule, operands).0;
                self.plain(DW_CFA_expression, &[register, location.len() as i64]);
                self.bytes.extend(location);
            }
        }
        Ok(())
    }

    fn plain(&mut self, instruction: DwCfa, operands: &[i64]) {
        self.bytes.push(instruction.0);
        operands.iter().for_each(|&operand| push_leb(&mut self.bytes, operand, false));
    }

    fn saved_at(&mut self, is_value: bool, register: i64, offset: i64) -> Result<(), Error> {
        if offset % i64::from(WORD) != 0 {
            return Err(Error::Invalid("a register's offset in its frame must be a multiple of 4"));
        }
        let words = offset / i64::from(WORD);
        match (is_value, words < 0) {
            (true, true) => self.plain(DW_CFA_val_offset_sf, &[register]),
            (true, false) => self.plain(DW_CFA_val_offset, &[register]),
            (false, true) => self.plain(DW_CFA_offset_extended_sf, &[register]),
            (false, false) if register < 64 => self.bytes.push(DW_CFA_offset.0 | register as u8),
            (false, false) => self.plain(DW_CFA_offset_extended, &[register]),
        }
        push_leb(&mut self.bytes, words, words < 0);
        Ok(())
    }
}

/// A DWARF expression being encoded.
#[derive(Default)]
pub(crate) struct Operations(pub Vec<u8>);

impl Operations {
    /// Appends an operation whose operands are unsigned LEB128 numbers.
    pub fn push(&mut self, opcode: Opcode, operands: &[i64]) -> &mut Self {
        opcode.encode(&mut self.0);
        operands.iter().for_each(|&operand| push_leb(&mut self.0, operand, false));
        self
    }

    pub fn register(&mut self, number: i64) -> &mut Self {
        match number {
            0..32 => self.push(Opcode(Opcode::REG.0 + number as u16), &[]),
            _ => self.push(Opcode::REGX, &[number]),
        }
    }

    pub fn piece(&mut self, bits: i64) -> &mut Self {
        match bits % 8 {
            0 => self.push(Opcode::PIECE, &[bits / 8]),
            _ => self.push(Opcode::BIT_PIECE, &[bits, 0]),
        }
    }

    /// Takes each lane from the top location if `mask` had it on entry, else from the one below.
    fn select(&mut self, lane_size: i64, mask: i64, mask_size: i64) {
        self.push(Opcode::CALL_FRAME_ENTRY_REG, &[mask])
            .push(Opcode::DEREF_SIZE, &[])
            .0
            .push((mask_size / 8) as u8);
        self.push(Opcode::SELECT_BIT_PIECE, &[lane_size, mask_size]);
    }
}

fn saved_location(rule: Cfi, operands: &[i64]) -> Operations {
    let mut location = Operations::default();
    match (rule, operands) {
        (Cfi::RegisterPair, &[_, low, low_size, high, high_size]) => {
            location.register(low).piece(low_size).register(high).piece(high_size);
        }
        (Cfi::VectorOffset, &[register, lane_size, mask, mask_size, offset]) => {
            location
                .register(register)
                .push(Opcode::SWAP, &[])
                .push(Opcode::OFFSET_UCONST, &[offset]);
            location.select(lane_size, mask, mask_size);
        }
        (Cfi::VectorRegisterMask, &[register, copy, lane_size, mask, mask_size]) => {
            location.register(register).register(copy).select(lane_size, mask, mask_size);
        }
        (_, &[_, vgpr, lane, size]) if size % 8 == 0 => {
            location.register(vgpr).push(Opcode::OFFSET_UCONST, &[lane.wrapping_mul(size / 8)]);
        }
        _ => {
            for &[vgpr, lane, size] in operands[1..].as_chunks().0 {
                location.register(vgpr).push(Opcode::BIT_PIECE, &[size, lane.wrapping_mul(size)]);
            }
        }
    }
    location
}
