//! A descriptor as source that assembles to exactly its bytes.

use gcnkit_object::descriptor::{self, ENTRY_OFFSET, Field, Role, SGPR_UNIT, SIZE, Word};
use gcnkit_output::Text;

use super::{Descriptor, write_directive};

/// The operand of `.amdhsa_next_free_sgpr` that gives the stored count, with all that can be
/// reserved left reserved. It is the largest such, so that an edit may use every SGPR allocated.
fn next_free_sgpr(descriptor: Descriptor) -> Option<u32> {
    let (processor, stored) = (descriptor.processor, descriptor.stored(Role::NextFreeSgpr));
    if processor.version.major >= 10 {
        return (stored == 0).then_some(106);
    }
    let (allocated, extra) =
        ((stored + 1) * SGPR_UNIT, descriptor::extra_sgprs(processor, true, true, false));
    let numbered = (allocated - extra).min(102);
    let is_possible = processor.fixed_sgprs.is_none_or(|fixed| allocated == fixed);
    (is_possible && (numbered + extra).next_multiple_of(SGPR_UNIT) == allocated).then_some(numbered)
}

/// Whether an `.amdhsa_kernel` block can give these bytes: no bit is set that has no directive,
/// and the values pass the assembler's checks.
pub fn is_expressible(descriptor: Descriptor) -> bool {
    let fields = || Field::all(descriptor.processor);
    let mut rest = *descriptor.bytes;
    rest[ENTRY_OFFSET..][..8].fill(0);
    fields().filter_map(|field| field.bits).for_each(|bits| bits.write(&mut rest, 0));
    let value = |directive: &str| {
        let field = Field::by_directive(directive.as_bytes(), descriptor.processor);
        field.map_or(0, |field| descriptor.value(field))
    };
    let user_sgprs = fields().map(|field| match field.role {
        Role::UserSgprs(each) => u32::from(each) * descriptor.read(field),
        _ => 0,
    });
    let (shared, kernarg_size) =
        (value(".amdhsa_shared_vgpr_count"), value(".amdhsa_kernarg_size"));
    let preloaded = value(".amdhsa_user_sgpr_kernarg_preload_length");
    let preload_end = preloaded + value(".amdhsa_user_sgpr_kernarg_preload_offset");
    rest == [0; SIZE]
        && next_free_sgpr(descriptor).is_some()
        && descriptor.processor.register_file(descriptor.wave_size()).is_some()
        && user_sgprs.sum::<u32>() <= descriptor.stored(Role::UserSgprCount)
        && value(".amdhsa_accum_offset") <= value(".amdhsa_next_free_vgpr")
        && (shared == 0 || descriptor.wave_size() == 64)
        && 2 * shared + descriptor.stored(Role::NextFreeVgpr) <= 63
        && (preloaded == 0 || kernarg_size == 0 || 4 * preload_end <= kernarg_size)
}

/// Appends the inside of the `.amdhsa_kernel` block of a descriptor that [`is_expressible`].
pub fn write_directives(out: &mut Vec<u8>, descriptor: Descriptor) {
    for field in Field::all(descriptor.processor).filter(|field| field.bits.is_some()) {
        let value = match field.role {
            Role::NextFreeSgpr => next_free_sgpr(descriptor).unwrap_or_default(),
            _ => descriptor.value(field),
        };
        write_directive(out, field, value);
    }
}

/// Appends any descriptor as data, with its fields named in comments. `entry` writes the line
/// that holds the distance to the code.
pub fn write_words(out: &mut Vec<u8>, descriptor: Descriptor, entry: impl FnOnce(&mut Vec<u8>)) {
    let reserved = |out: &mut Vec<u8>, bytes: &[u8]| {
        for (index, &word) in bytes.as_chunks().0.iter().enumerate() {
            out.text(if index == 0 { "\t.long " } else { ", " });
            out.format(format_args!("{:#x}", u32::from_le_bytes(word)));
        }
        out.text(" ; reserved\n");
    };
    let (sizes, registers) = Word::ALL.split_at(3);
    sizes.iter().for_each(|&word| write_word(out, descriptor, word));
    reserved(out, &descriptor.bytes[ENTRY_OFFSET - 4..ENTRY_OFFSET]);
    entry(out);
    reserved(out, &descriptor.bytes[ENTRY_OFFSET + 8..Word::Rsrc3.offset()]);
    registers.iter().for_each(|&word| write_word(out, descriptor, word));
    reserved(out, &descriptor.bytes[SIZE - 4..]);
}

fn write_word(out: &mut Vec<u8>, descriptor: Descriptor, word: Word) {
    let fields = || {
        let all = Field::all(descriptor.processor);
        all.filter(|field| field.bits.is_some_and(|bits| bits.word == word))
    };
    let value = word.read(descriptor.bytes);
    out.text(if word.size() == 2 { "\t.short " } else { "\t.long " });
    // The VGPR count is what an edit most often changes, so it is spelled out.
    match fields().find(|field| field.role == Role::NextFreeVgpr) {
        Some(field) => out.format(format_args!(
            "{:#x} | ({} / {} - 1)",
            value - descriptor.read(field),
            descriptor.value(field),
            descriptor.vgpr_unit()
        )),
        None if word.offset() < ENTRY_OFFSET => out.decimal(value),
        None => out.text("0x").hex(value.into(), 0),
    };
    let is_shown = |field: &&Field| descriptor.value(field) != 0 || word.offset() < ENTRY_OFFSET;
    for (index, field) in fields().filter(is_shown).enumerate() {
        out.text(if index == 0 { " ; " } else { ", " }).text(&field.directive[".amdhsa_".len()..]);
        out.text(" ").decimal(descriptor.value(field));
    }
    out.push(b'\n');
}
