//! Every hazard between instructions. The distances are those that LLVM 22 keeps, found by giving
//! `llc` pairs of instructions, and a few that only AMD's CDNA guides list.

use super::*;
use crate::op::*;
use crate::rules::{ALU_HAZARD, MASK_WAIT_STATES, MATRIX_HAZARD, WAIT_STATES};
use crate::traits::*;

const CDNA3_ON: Gpus = GFX942 | GFX950;
const CDNA2_ON: Gpus = GFX90A | CDNA3_ON;
const CDNA: Gpus = GFX908 | CDNA2_ON;
const GFX9: Gpus = GFX900 | CDNA;
const GCN: Gpus = GFX8 | GFX9;
const GFX10: Gpus = GFX10_1 | GFX10_3;
const GFX11: Gpus = GFX11_0 | GFX11_5;

const fn is(traits: Traits) -> Side {
    Side { is: traits, is_not: 0, roles: 0, files: 0 }
}

impl Side {
    const fn but(self, is_not: Traits) -> Self {
        Self { is_not, ..self }
    }

    const fn using(self, roles: Roles, files: Roles) -> Self {
        Self { roles, files, ..self }
    }

    const fn reading(self, files: Roles) -> Self {
        self.using(READ, files)
    }

    const fn writing(self, files: Roles) -> Self {
        self.using(WRITE, files)
    }
}

/// A row for wait states that are always the same. The sides share a register if both have one.
const fn states(gpus: Gpus, count: u8, first: Side, then: Side, message: &'static str) -> Distance {
    let link = if first.roles != 0 && then.roles != 0 { Link::Overlap } else { Link::None };
    let gap = Gap::States([count; 4]);
    Distance { rule: WAIT_STATES, gpus, first, then, link, gap, ended_by: 0, message }
}

/// A row for wait states after a product of 2, 4, 8 and 16 passes.
const fn passes(
    gpus: Gpus,
    counts: [u8; 4],
    first: Side,
    (then, message): (Side, &'static str),
) -> Distance {
    Distance { gap: Gap::States(counts), ..states(gpus, 0, first, then, message).matrix() }
}

impl Distance {
    const fn under(self, rule: &'static Rule) -> Self {
        Self { rule, ..self }
    }

    const fn matrix(self) -> Self {
        self.under(MATRIX_HAZARD)
    }

    const fn linked(self, link: Link) -> Self {
        Self { link, ..self }
    }

    const fn unless(self, ended_by: Traits) -> Self {
        Self { ended_by, ..self }
    }

    const fn in_valus(self, any: u8, transcendental: u8, cure: &'static str) -> Self {
        Self { rule: ALU_HAZARD, gap: Gap::Valus { any, transcendental, cure }, ..self }
    }
}

const VALU_SETS_SCALAR: Side = is(VALU).writing(SCALAR);
const VALU_SETS_EXEC: Side = is(VALU).writing(EXEC);
const VALU_SETS_VECTOR: Side = is(VALU).but(MFMA).writing(VECTOR);

const fn result_of(traits: Traits) -> Side {
    is(traits).writing(VECTOR)
}

const fn addend_of(traits: Traits) -> Side {
    is(traits).using(ADDEND, VECTOR)
}

/// What may follow a matrix product.
const fn reads(traits: Traits) -> (Side, &'static str) {
    (is(traits).but(MFMA).reading(VECTOR), "{} is read before the matrix product has written it")
}

const fn overwrites(traits: Traits) -> (Side, &'static str) {
    (
        is(traits).but(MFMA).writing(VECTOR),
        "{} is overwritten before the matrix product has written it",
    )
}

const fn uses(traits: Traits) -> (Side, &'static str) {
    (
        is(traits).but(MFMA).using(READ | WRITE, VECTOR),
        "{} is used before the matrix product has written it",
    )
}

const fn adds(traits: Traits) -> (Side, &'static str) {
    (addend_of(traits), "{} is read as C before the earlier product has written it")
}

const MULTIPLIES: (Side, &str) = (
    is(MFMA).using(FACTOR, VECTOR),
    "{} is read as A or B before the earlier product has written it",
);
const OVERWRITES_ADDEND: (Side, &str) = (
    is(VALU | MEMORY).but(MFMA).writing(VECTOR),
    "{} is overwritten while the matrix product still reads it as C",
);

const NOT_F64: Traits = XDL | MFMA_F32;
const NOT_XDL: Traits = MFMA_F32 | MFMA_F64;

#[rustfmt::skip]
pub static DISTANCES: &[Distance] = &[
    // Scalar registers that the vector unit writes.
    states(GCN,      5, VALU_SETS_SCALAR, is(VECTOR_MEMORY).using(READ | IMPLIED, SCALAR), "vector memory reads {} after a VALU write"),
    states(GCN,      4, VALU_SETS_SCALAR, is(LANE_ACCESS).using(LANE, SCALAR), "{} selects a lane after a VALU write"),
    states(GCN,      4, VALU_SETS_SCALAR, is(DIV_FMAS).using(IMPLIED, VCC), "v_div_fmas reads {} after a VALU write"),
    states(GCN,      5, VALU_SETS_SCALAR, is(VALU).reading(ZERO_FLAG), "{} is tested for zero after a VALU write"),
    states(CDNA3_ON, 2, VALU_SETS_SCALAR, is(VALU).using(VALUE | FACTOR | ADDEND, SCALAR), "a VALU instruction reads {} after a VALU write"),
    states(CDNA3_ON, 2, VALU_SETS_SCALAR, is(VALU).using(MASK, SCALAR), "{} is read as a lane mask after a VALU write").under(MASK_WAIT_STATES),
    states(GCN,      5, VALU_SETS_EXEC,   is(DPP), "DPP follows a VALU write of EXEC"),
    states(CDNA3_ON, 4, VALU_SETS_EXEC,   is(LANE_ACCESS), "a lane is accessed after a VALU write of EXEC"),
    states(GFX950,   4, VALU_SETS_EXEC,   is(PERMLANE_SWAP), "lanes are swapped after a VALU write of EXEC"),

    // Vector registers.
    states(GCN,      2, is(VALU).writing(VGPR), is(DPP).using(READ | KEPT, VGPR), "DPP reads {} after a VALU write"),
    states(CDNA3_ON, 1, VALU_SETS_VECTOR, is(LANE_ACCESS).reading(VGPR), "a lane of {} is read after a VALU write"),
    states(GFX950,   2, VALU_SETS_VECTOR, is(PERMLANE_SWAP).reading(VGPR), "lanes of {} are swapped after a VALU write"),
    states(CDNA3_ON, 1, result_of(TRANSCENDENTAL), is(VALU).but(TRANSCENDENTAL).using(READ | KEPT, VGPR), "{} is read after a transcendental instruction wrote it"),
    states(CDNA3_ON, 1, result_of(SHIFTS_RESULT),  is(VALU).using(READ | WRITE, VGPR), "{} is used after a write to part of it"),
    states(GCN & !CDNA3_ON, 1, is(WIDE_STORE).using(DATA, VECTOR), is(VALU).writing(VECTOR), "{} is overwritten while a wide store still reads it"),
    states(CDNA3_ON,        2, is(WIDE_STORE).using(DATA, VECTOR), is(VALU).writing(VECTOR), "{} is overwritten while a wide store still reads it"),

    // M0 and the hardware registers.
    states(GCN,  1, is(SALU).writing(M0), is(READS_M0_EARLY), "M0 is used after a scalar write"),
    states(GCN,  2, is(SETREG).writing(HWREG), is(SETREG | GETREG).using(READ | WRITE, HWREG), "a hardware register is used after s_setreg"),
    states(GCN,  1, is(SETREG).writing(HWREG), is(RFE), "s_rfe follows a write of TRAPSTS").linked(Link::Hardware(TRAP_STATUS)),
    states(GCN,  2, is(SETVSKIP), is(GETREG).reading(HWREG), "MODE is read after s_setvskip").linked(Link::Hardware(MODE)),
    states(GCN,  2, is(SETS_VSKIP), is(VALU | MEMORY), "a vector instruction follows a write of MODE.VSKIP"),

    // Dot products.
    states(CDNA2_ON, 3, result_of(DOT), is(VALU | MEMORY).using(READ | WRITE, VECTOR), "{} is used before the dot product has written it").matrix().linked(Link::OtherOpcode),
    states(CDNA2_ON, 3, result_of(DOT), is(DOT).using(FACTOR, VECTOR), "{} is read as A or B before the dot product has written it").matrix(),

    // What comes before a matrix product.
    states(CDNA,   4, VALU_SETS_EXEC, is(MFMA), "a matrix product follows a VALU write of EXEC").matrix(),
    states(CDNA,   2, is(VALU).but(MFMA).writing(VGPR), is(MFMA).reading(VGPR), "a matrix product reads {} after a VALU write").matrix(),
    states(CDNA2_ON, 2, is(VALU).but(MFMA).writing(AGPR), is(MFMA).reading(AGPR), "a matrix product reads {} after a VALU write").matrix(),

    // gfx908, on which only three kinds of instruction touch AGPRs.
    states(GFX908, 4, VALU_SETS_EXEC, is(ACCVGPR_WRITE), "v_accvgpr_write follows a VALU write of EXEC").matrix(),
    states(GFX908, 2, VALU_SETS_VECTOR, is(ACCVGPR_WRITE).reading(VGPR), "v_accvgpr_write reads {} after a VALU write").matrix(),
    states(GFX908, 1, result_of(ACCVGPR_WRITE), addend_of(MFMA), "{} is read as C after v_accvgpr_write").matrix(),
    states(GFX908, 3, result_of(ACCVGPR_WRITE), is(MFMA).using(FACTOR, AGPR), "{} is read as A or B after v_accvgpr_write").matrix(),
    states(GFX908, 3, result_of(ACCVGPR_WRITE), is(ACCVGPR_READ).reading(AGPR), "{} is read after v_accvgpr_write").matrix(),
    states(GFX908, 2, result_of(ACCVGPR_READ), is(VECTOR_MEMORY | DS).reading(VGPR), "a memory instruction reads {} after v_accvgpr_read").matrix(),
    passes(GFX908, [4, 0, 10, 18], result_of(MFMA), reads(ACCVGPR_READ)),
    passes(GFX908, [1, 0,  7, 15], result_of(MFMA), overwrites(ACCVGPR_WRITE)),
    passes(GFX908, [0, 0,  5, 13], addend_of(MFMA), OVERWRITES_ADDEND),
    passes(GFX908, [4, 0,  4,  4], result_of(MFMA), MULTIPLIES),
    passes(GFX908, [2, 0,  2,  2], result_of(MFMA), adds(MFMA)).linked(Link::Partial),

    passes(GFX90A, [5, 0, 11, 19], result_of(NOT_F64), uses(VALU | MEMORY)),
    passes(GFX90A, [5, 0, 11, 19], result_of(NOT_F64), MULTIPLIES),
    passes(GFX90A, [2, 0,  8, 16], result_of(NOT_F64), adds(NOT_F64)).linked(Link::Partial),
    passes(GFX90A, [3, 0,  9, 17], result_of(NOT_F64), adds(MFMA_F64)).linked(Link::Partial),
    passes(GFX90A, [1, 0,  7, 15], addend_of(NOT_F64), OVERWRITES_ADDEND),

    passes(GFX942,   [5, 7, 11, 19], result_of(XDL), uses(VALU | MEMORY)),
    passes(GFX950,   [5, 8, 12, 20], result_of(XDL), uses(VALU | MEMORY)),
    passes(GFX942,   [5, 7, 11, 19], result_of(XDL), MULTIPLIES),
    passes(GFX950,   [5, 8, 12, 20], result_of(XDL), MULTIPLIES),
    passes(GFX942,   [3, 5,  9, 17], result_of(XDL), adds(MFMA)).linked(Link::Partial),
    passes(GFX950,   [4, 6, 10, 18], result_of(XDL), adds(XDL)).linked(Link::Partial),
    passes(GFX950,   [3, 6, 10, 18], result_of(XDL), adds(NOT_XDL)).linked(Link::Partial),
    passes(CDNA3_ON, [1, 3,  7, 15], addend_of(XDL).but(SPARSE), OVERWRITES_ADDEND),
    passes(CDNA3_ON, [4, 6, 10, 18], result_of(MFMA_F32), uses(VALU | MEMORY)),
    passes(CDNA3_ON, [4, 6, 10, 18], result_of(MFMA_F32), MULTIPLIES),
    passes(CDNA3_ON, [2, 4,  8, 16], result_of(MFMA_F32), adds(NOT_XDL)).linked(Link::Partial),
    passes(CDNA3_ON, [2, 0,  0,  0], result_of(NOT_F64), adds(MFMA)).linked(Link::Same),

    // Products of f64: 4x4 in the second column, 16x16 in the third.
    passes(GFX90A | GFX942, [0, 6, 11, 0], result_of(MFMA_F64), reads(VALU)),
    passes(GFX950,          [0, 6, 19, 0], result_of(MFMA_F64), reads(VALU)),
    passes(GFX90A | GFX942, [0, 6, 11, 0], result_of(MFMA_F64), MULTIPLIES),
    passes(GFX950,          [0, 6, 19, 0], result_of(MFMA_F64), MULTIPLIES),
    passes(CDNA2_ON,        [0, 9, 18, 0], result_of(MFMA_F64), reads(MEMORY)),
    passes(CDNA2_ON,        [0, 6, 11, 0], result_of(MFMA_F64), overwrites(VALU | MEMORY)),
    passes(GFX90A,          [0, 4,  9, 0], result_of(MFMA_F64), adds(MFMA_F64)).linked(Link::Partial),
    passes(GFX942,          [0, 4,  9, 0], result_of(MFMA_F64), adds(NOT_XDL)).linked(Link::Partial),
    passes(GFX950,          [0, 4, 17, 0], result_of(MFMA_F64), adds(NOT_XDL)).linked(Link::Partial),
    passes(CDNA2_ON,        [0, 4,  0, 0], result_of(MFMA_F64), adds(MFMA_F64)).linked(Link::Same),
    states(CDNA2_ON, 2, is(MFMA_F64), is(FMA_F64), "v_fma_f64 follows a matrix product of f64").matrix(),

    // gfx10 to gfx12.
    states(GFX10_1, 1, is(LONG_IMAGE), is(ODD_OFFSET), "a buffer instruction follows a long image instruction"),
    states(GFX10,   3, is(FLOAT_ATOMIC), is(DENORM_MODE), "s_denorm_mode follows a floating-point atomic").unless(VALU | WAITS),
    states(GFX11_0, 0, result_of(TRANSCENDENTAL), is(VALU).reading(VGPR), "{} is read soon after a transcendental instruction wrote it")
        .in_valus(6, 2, "s_waitcnt_depctr depctr_va_vdst(0)").unless(MEMORY | VA_VDST),
    states(GFX11 | GFX12_0, 0, result_of(WMMA), is(WMMA).using(FACTOR, VGPR), "a WMMA reads {} as A, B or index straight after another wrote it")
        .in_valus(1, 1, "v_nop").matrix(),
];

const fn sequence(
    gpus: Gpus,
    first: Side,
    then: Side,
    message: &'static str,
    cure: &'static str,
) -> Sequence {
    let is_linked = first.roles != 0 && then.roles != 0;
    let (middle, disarmed_by, ended_by, released_by) = (None, &[], &[], &[]);
    Sequence {
        gpus,
        only_wave64: false,
        stays_armed: false,
        first,
        middle,
        then,
        is_linked,
        disarmed_by,
        ended_by,
        released_by,
        message,
        cure,
    }
}

const GENERAL: Roles = SGPR | VCC;
const VALU_READS: Side = is(VALU).using(READ | IMPLIED, GENERAL);
const VALU_READS_MASK: Side = is(VALU).using(MASK, GENERAL);
const READS_OTHERWISE: Side = is(VALU).but(TAKES_MASK).reading(SCALAR);
/// On gfx12 these wait for all writes of scalar registers.
const SETTLES: Side = is(SMEM | VECTOR_MEMORY).reading(GENERAL);

#[rustfmt::skip]
pub static SEQUENCES: &[Sequence] = &[
    Sequence {
        ended_by: &[is(VALU | VM_VSRC)],
        ..sequence(GFX10_1, is(VECTOR_MEMORY | DS).using(READ | IMPLIED, SCALAR), is(SALU | SMEM).using(RESULT, SCALAR),
            "{} is overwritten while a memory instruction may still read it", "s_waitcnt_depctr depctr_vm_vsrc(0)")
    },
    Sequence {
        ended_by: &[is(SALU).but(PROGRAM_CONTROL | WAITS), is(LGKMCNT)],
        ..sequence(GFX10_1, is(SMEM).reading(SCALAR), is(VALU).writing(GENERAL),
            "a VALU instruction overwrites {} while a scalar load may still read it", "s_mov_b32 null, 0")
    },
    Sequence {
        ended_by: &[is(VALU).writing(GENERAL), is(SA_SDST)],
        ..sequence(GFX10_1, is(ANY).but(VALU).using(READ | IMPLIED, EXEC), VALU_SETS_EXEC,
            "a VALU instruction overwrites {} while another unit may still read it", "s_waitcnt_depctr depctr_sa_sdst(0)")
    },
    Sequence {
        middle: Some(is(BRANCH)), disarmed_by: &[is(VMEM | VSCNT)], ended_by: &[is(DS | VSCNT)],
        ..sequence(GFX10_1, is(DS), is(VMEM), "vector memory is accessed after LDS, with a branch between", "s_waitcnt_vscnt null, 0")
    },
    Sequence {
        middle: Some(is(BRANCH)), disarmed_by: &[is(DS | VSCNT)], ended_by: &[is(VMEM | VSCNT)],
        ..sequence(GFX10_1, is(VMEM), is(DS), "LDS is accessed after vector memory, with a branch between", "s_waitcnt_vscnt null, 0")
    },
    Sequence {
        ended_by: &[is(VALU).but(V_NOP)],
        ..sequence(GFX10_1 | GFX11 | GFX12_0, is(CMPX), is(PERMLANE), "lanes are permuted straight after v_cmpx", "v_mov_b32 v0, v0")
    },
    Sequence {
        only_wave64: true, middle: Some(is(SALU).writing(GENERAL)), ended_by: &[is(SA_SDST)], disarmed_by: &[READS_OTHERWISE],
        ..sequence(GFX11, VALU_READS_MASK, is(VALU | SALU).using(READ | IMPLIED, GENERAL),
            "{} was a lane mask, and is read after a scalar write that may not have landed", "s_waitcnt_depctr depctr_sa_sdst(0)")
    },
    Sequence {
        only_wave64: true, middle: Some(is(VALU).but(TAKES_MASK).writing(SGPR)), ended_by: &[is(VA_SDST)],
        disarmed_by: &[READS_OTHERWISE], released_by: &[is(SALU | SMEM).writing(SGPR)],
        ..sequence(GFX11, VALU_READS_MASK, VALU_READS,
            "{} was a lane mask, and is read after a VALU write that may not have landed", "s_waitcnt_depctr depctr_va_sdst(0)")
    },
    Sequence {
        only_wave64: true, middle: Some(is(VALU).but(TAKES_MASK).writing(VCC)), ended_by: &[is(VA_VCC)],
        disarmed_by: &[READS_OTHERWISE], released_by: &[is(SALU | SMEM).writing(VCC)],
        ..sequence(GFX11, VALU_READS_MASK, VALU_READS,
            "{} was a lane mask, and is read after a VALU write that may not have landed", "s_waitcnt_depctr depctr_va_vcc(0)")
    },
    Sequence {
        stays_armed: true, middle: Some(is(SALU).writing(GENERAL)), ended_by: &[is(SA_SDST), SETTLES], released_by: &[is(VALU).writing(VCC)],
        ..sequence(GFX12_0, VALU_READS, is(VALU | SALU).using(READ | IMPLIED, GENERAL),
            "{} was read by a VALU instruction, and is read after a scalar write that may not have landed", "s_wait_alu depctr_sa_sdst(0)")
    },
    Sequence {
        stays_armed: true, middle: Some(is(VALU).writing(SGPR)), ended_by: &[is(VA_SDST), SETTLES, is(SALU).reading(SGPR)],
        ..sequence(GFX12_0, VALU_READS, VALU_READS,
            "{} was read by a VALU instruction, and is read after a VALU write that may not have landed", "s_wait_alu depctr_va_sdst(0)")
    },
    Sequence {
        stays_armed: true, middle: Some(is(VALU).writing(VCC)), ended_by: &[is(VA_VCC), SETTLES, is(SALU).using(READ | IMPLIED | WRITE, VCC)],
        ..sequence(GFX12_0, VALU_READS, VALU_READS,
            "{} was read by a VALU instruction, and is read after a VALU write that may not have landed", "s_wait_alu depctr_va_vcc(0)")
    },
];
