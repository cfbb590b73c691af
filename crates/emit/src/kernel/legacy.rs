//! `amd_kernel_code_t`: the 256-byte header before a kernel's code, which Mesa still uses.

use crate::expr::Binary;
use crate::{Emitter, Error, Expr};

const SIZE: i64 = 256;

/// Each field's name, the offset of its word, its lowest bit, its width and its default.
const FIELDS: [(&str, u8, u8, u8, i64); 66] = [
    ("amd_code_version_major", 0, 0, 32, 1),
    ("amd_code_version_minor", 4, 0, 32, 2),
    ("amd_machine_kind", 8, 0, 16, 1),
    ("amd_machine_version_major", 10, 0, 16, 0),
    ("amd_machine_version_minor", 12, 0, 16, 0),
    ("amd_machine_version_stepping", 14, 0, 16, 0),
    ("kernel_code_entry_byte_offset", 16, 0, 64, 256),
    ("kernel_code_prefetch_byte_size", 32, 0, 64, 0),
    ("granulated_workitem_vgpr_count", 48, 0, 6, 0),
    ("granulated_wavefront_sgpr_count", 48, 6, 4, 0),
    ("priority", 48, 10, 2, 0),
    ("float_mode", 48, 12, 8, 0),
    ("priv", 48, 20, 1, 0),
    ("enable_dx10_clamp", 48, 21, 1, 0),
    ("debug_mode", 48, 22, 1, 0),
    ("enable_ieee_mode", 48, 23, 1, 0),
    ("enable_wgp_mode", 48, 29, 1, 0),
    ("enable_mem_ordered", 48, 30, 1, 0),
    ("enable_fwd_progress", 48, 31, 1, 0),
    ("enable_sgpr_private_segment_wave_byte_offset", 52, 0, 1, 0),
    ("user_sgpr_count", 52, 1, 5, 0),
    ("enable_trap_handler", 52, 6, 1, 0),
    ("enable_sgpr_workgroup_id_x", 52, 7, 1, 0),
    ("enable_sgpr_workgroup_id_y", 52, 8, 1, 0),
    ("enable_sgpr_workgroup_id_z", 52, 9, 1, 0),
    ("enable_sgpr_workgroup_info", 52, 10, 1, 0),
    ("enable_vgpr_workitem_id", 52, 11, 2, 0),
    ("enable_exception_msb", 52, 13, 2, 0),
    ("granulated_lds_size", 52, 15, 9, 0),
    ("enable_exception", 52, 24, 7, 0),
    ("enable_sgpr_private_segment_buffer", 56, 0, 1, 0),
    ("enable_sgpr_dispatch_ptr", 56, 1, 1, 0),
    ("enable_sgpr_queue_ptr", 56, 2, 1, 0),
    ("enable_sgpr_kernarg_segment_ptr", 56, 3, 1, 0),
    ("enable_sgpr_dispatch_id", 56, 4, 1, 0),
    ("enable_sgpr_flat_scratch_init", 56, 5, 1, 0),
    ("enable_sgpr_private_segment_size", 56, 6, 1, 0),
    ("enable_sgpr_grid_workgroup_count_x", 56, 7, 1, 0),
    ("enable_sgpr_grid_workgroup_count_y", 56, 8, 1, 0),
    ("enable_sgpr_grid_workgroup_count_z", 56, 9, 1, 0),
    ("enable_wavefront_size32", 56, 10, 1, 0),
    ("enable_ordered_append_gds", 56, 16, 1, 0),
    ("private_element_size", 56, 17, 2, 0),
    ("is_ptr64", 56, 19, 1, 0),
    ("is_dynamic_callstack", 56, 20, 1, 0),
    ("is_debug_enabled", 56, 21, 1, 0),
    ("is_xnack_enabled", 56, 22, 1, 0),
    ("workitem_private_segment_byte_size", 60, 0, 32, 0),
    ("workgroup_group_segment_byte_size", 64, 0, 32, 0),
    ("gds_segment_byte_size", 68, 0, 32, 0),
    ("kernarg_segment_byte_size", 72, 0, 64, 0),
    ("workgroup_fbarrier_count", 80, 0, 32, 0),
    ("wavefront_sgpr_count", 84, 0, 16, 0),
    ("workitem_vgpr_count", 86, 0, 16, 0),
    ("reserved_vgpr_first", 88, 0, 16, 0),
    ("reserved_vgpr_count", 90, 0, 16, 0),
    ("reserved_sgpr_first", 92, 0, 16, 0),
    ("reserved_sgpr_count", 94, 0, 16, 0),
    ("debug_wavefront_private_segment_offset_sgpr", 96, 0, 16, 0),
    ("debug_private_segment_buffer_sgpr", 98, 0, 16, 0),
    ("kernarg_segment_alignment", 100, 0, 8, 4),
    ("group_segment_alignment", 101, 0, 8, 4),
    ("private_segment_alignment", 102, 0, 8, 4),
    ("wavefront_size", 103, 0, 8, 0),
    ("call_convention", 104, 0, 32, -1),
    ("runtime_loader_kernel_symbol", 120, 0, 64, 0),
];

/// The offsets of `COMPUTE_PGM_RSRC1` and `COMPUTE_PGM_RSRC2`.
const RESOURCE_WORDS: [u8; 2] = [48, 52];

/// The fields of an `amd_kernel_code_t`, from [`Emitter::legacy_header`].
#[derive(Clone, Debug)]
pub struct LegacyHeader([Expr; FIELDS.len()]);

impl LegacyHeader {
    /// Sets the field called `name`, such as `user_sgpr_count`.
    pub fn set(&mut self, name: &[u8], value: Expr) -> Result<(), Error> {
        let index = FIELDS.iter().position(|field| field.0.as_bytes() == name);
        self.0[index.ok_or(Error::Invalid("unexpected amd_kernel_code_t field name"))?] = value;
        Ok(())
    }
}

fn mask(width: u8) -> Expr {
    Expr::Constant((u64::MAX >> (64 - width)) as i64)
}

impl Emitter {
    /// A header with the defaults for the target.
    pub fn legacy_header(&self) -> LegacyHeader {
        let (version, lanes) = (self.config.target.processor.version, self.config.isa.wave_size());
        LegacyHeader(FIELDS.map(|(name, .., default)| {
            Expr::Constant(match name {
                "amd_machine_version_major" => version.major.into(),
                "amd_machine_version_minor" => version.minor.into(),
                "amd_machine_version_stepping" => version.stepping.into(),
                "wavefront_size" => lanes.ilog2().into(),
                "enable_wavefront_size32" => (lanes == 32).into(),
                "enable_wgp_mode" => (version.major >= 10 && !self.config.cu_mode).into(),
                "enable_mem_ordered" | "enable_fwd_progress" => (version.major >= 10).into(),
                _ => default,
            })
        }))
    }

    /// Appends `header`.
    pub fn write_legacy_header(&mut self, header: &LegacyHeader) -> Result<(), Error> {
        if self.is_text() {
            return self.print_legacy_header(header);
        }
        let fields: Vec<_> = FIELDS.iter().zip(header.0).collect();
        let mut written = 0;
        for word in fields.chunk_by(|left, right| left.0.1 == right.0.1) {
            let (&(_, offset, _, width, _), mut value) = word[0];
            let size = if word.len() == 1 { width / 8 } else { 4 };
            if word.len() > 1 {
                value = word.iter().try_fold(0.into(), |sum, &(field, value)| {
                    let placed = self.placed(value, field.2, field.3)?;
                    self.binary(Binary::Or, sum, placed)
                })?;
            }
            self.space(i64::from(offset - written).into(), 0)?;
            self.value(value, size)?;
            written = offset + size;
        }
        self.space((SIZE - i64::from(written)).into(), 0)
    }

    fn placed(&mut self, value: Expr, shift: u8, width: u8) -> Result<Expr, Error> {
        let masked = self.binary(Binary::And, value, mask(width))?;
        self.binary(Binary::ShiftLeft, masked, i64::from(shift).into())
    }

    fn print_legacy_header(&mut self, header: &LegacyHeader) -> Result<(), Error> {
        self.verbatim("\t.amd_kernel_code_t\n");
        for (&(name, offset, shift, width, _), mut value) in FIELDS.iter().zip(header.0) {
            if RESOURCE_WORDS.contains(&offset) {
                value = self.placed(value, shift, width)?;
                value = self.binary(Binary::ShiftRight, value, i64::from(shift).into())?;
                value = self.binary(Binary::And, value, mask(width))?;
            }
            let value = self.simplified(value)?;
            if let Some(mut text) = self.printer() {
                text.text("\t\t").text(name).text(" = ").expr(value).end();
            }
        }
        self.verbatim("\t.end_amd_kernel_code_t\n");
        Ok(())
    }
}
