//! Inputs with any amount of something that is limited.

use std::io::{Cursor, Write};

pub const SOUND: &[u8] = include_bytes!("../../../../fixtures/containers/co-v5.hsaco");

const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const ID: &[u8] = b"hipv4-amdgcn-amd-amdhsa--gfx90a";

fn text(parts: &[(&str, u64)]) -> Vec<u8> {
    parts.iter().flat_map(|(part, count)| part.repeat(*count as usize).into_bytes()).collect()
}

/// A bundle whose `count` entries are all `image`, and say that they have `size` bytes.
fn bundle(count: u64, image: &[u8], size: u64) -> Vec<u8> {
    let offset = BUNDLE.len() as u64 + 8 + count * (24 + ID.len() as u64);
    let entry = [&[offset, size, ID.len() as u64].map(u64::to_le_bytes).concat(), ID].concat();
    [BUNDLE, &count.to_le_bytes(), &entry.repeat(count as usize), image].concat()
}

/// `bundle`, compressed, and said to have `size` bytes. Only a small bundle's hash is checked.
fn compressed(bundle: &[u8], size: u64) -> Vec<u8> {
    let stream = zstd::encode_all(bundle, 1).expect("compressing in memory can't fail");
    let header = [32 + stream.len() as u64, size, 0].map(u64::to_le_bytes).concat();
    [b"CCOB\x03\0\x01\0", &header[..], &stream].concat()
}

/// A compressed bundle of one image. Unless `claim` is 0, the header gives that as a size.
fn claiming(claim: u64, of_image: bool) -> Vec<u8> {
    let image = [SOUND, &[0; 1 << 20]].concat();
    let bundle = bundle(1, &image, if claim > 0 && of_image { claim } else { image.len() as u64 });
    compressed(&bundle, bundle.len() as u64 + claim)
}

pub fn image_claiming(size: u64) -> Vec<u8> {
    claiming(size, true)
}

pub fn bundle_claiming(size: u64) -> Vec<u8> {
    claiming(size, false)
}

pub fn bundle_of(count: u64) -> Vec<u8> {
    bundle(count, SOUND, SOUND.len() as u64)
}

/// Bundles of 100 entries, each of which is the whole of the next.
pub fn overlapping_bundles(levels: u64) -> Vec<u8> {
    (0..levels).fold(SOUND.to_vec(), |inner, _| bundle(100, &inner, inner.len() as u64))
}

/// An image of `size` bytes, nearly all zeros, in a zip file in a zip file.
pub fn twice_zipped(size: u64) -> Vec<u8> {
    let zipped = |member: Vec<u8>| -> zip::result::ZipResult<_> {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        zip.start_file("a", zip::write::SimpleFileOptions::default())?;
        zip.write_all(&member)?;
        Ok(zip.finish()?.into_inner())
    };
    let image = [SOUND, &vec![0; size as usize]].concat();
    zipped(image).and_then(zipped).expect("compressing in memory can't fail")
}

pub fn nested_archives(depth: u64) -> Vec<u8> {
    (0..depth).fold(SOUND.to_vec(), |member, _| {
        [format!("!<arch>\n{:16}{:32}{:<10}`\n", "a/", 0, member.len()).into_bytes(), member]
            .concat()
    })
}

pub fn number(value: u64) -> Vec<u8> {
    value.to_string().into()
}

pub fn device(is_endless: u64) -> Vec<u8> {
    ["sound.co", "/dev/zero"][is_endless as usize].into()
}

pub fn response_file(names_itself: u64) -> Vec<u8> {
    ["-h sound.co", "@in"][names_itself as usize].into()
}

/// An empty zlib stream, behind a header that gives its `size`.
pub fn section_claiming(size: u64) -> Vec<u8> {
    format!(
        ".section .debug_str,\"0x800\"\n.quad 1, {size}, 1\n.byte 0x78, 0x9c, 3, 0, 0, 0, 0, 1\n"
    )
    .into()
}

/// A note that holds a map with one key, under which lists nest.
pub fn nested_metadata(depth: u64) -> Vec<u8> {
    let start = ".section .note,\"a\",@note\n.p2align 2\n.long 7, 2f - 1f, 32\n.ascii \"AMDGPU\\0\\0\"\n\
                 1: .byte 0x81, 0xa1, 'a'\n";
    text(&[(start, 1), (".byte 0x91\n", depth), (".byte 0\n2: .p2align 2\n", 1)])
}

pub fn nested_macros(depth: u64) -> Vec<u8> {
    format!(".macro m\nleft = left - 1\n.if left\nm\n.endif\n.endm\nleft = {depth}\nm\n").into()
}

pub fn repetitions(count: u64) -> Vec<u8> {
    format!(".rept {count}\n// {:100}\n.endr\n", "").into()
}

pub fn filled_section(size: u64) -> Vec<u8> {
    format!(".data\n.fill {size}, 1, 1\n").into()
}

pub fn parentheses(depth: u64) -> Vec<u8> {
    text(&[(".long ", 1), ("(", depth), ("1", 1), (")", depth), ("\n", 1)])
}

pub fn operations(count: u64) -> Vec<u8> {
    text(&[(".long a", 1), ("+a", count), ("\na = 1\n", 1)])
}

pub fn warnings(count: u64) -> Vec<u8> {
    text(&[(".warning\n", count)])
}

pub fn empty_section(size: u64) -> Vec<u8> {
    format!(".bss\n.zero {size}\n").into()
}

/// Uninitialised data in a segment that goes on after it.
pub fn buried_zeros(size: u64) -> Vec<u8> {
    format!(".section .rodata.a,\"a\",@nobits\n.zero {size}\n.section .rodata.b,\"a\"\n.byte 1\n")
        .into()
}

pub fn aligned_section(power: u64) -> Vec<u8> {
    format!(".bss\n.p2align {power}\n.zero 1\n").into()
}

/// A code object whose last section header asks for this power of two.
pub fn realigned(power: u64) -> Vec<u8> {
    let field = SOUND.len() - 16;
    [&SOUND[..field], &(1_u64 << power).to_le_bytes(), &SOUND[field + 8..]].concat()
}

pub fn sections(count: u64) -> Vec<u8> {
    (0..count).flat_map(|number| format!(".section s{number}\n.byte 0\n").into_bytes()).collect()
}

pub fn nested_name(depth: u64) -> Vec<u8> {
    text(&[("_Z1f", 1), ("P", depth), ("i:\n", 1)])
}

pub fn long_line(length: u64) -> Vec<u8> {
    text(&[(" ", length), ("0x0\n", 1)])
}

/// A unit of DWARF 4 with lexical blocks inside each other.
pub fn nested_entries(depth: u64) -> Vec<u8> {
    let start = ".section .debug_abbrev\n.byte 1, 0x11, 1, 0, 0, 2, 0xb, 1, 0, 0, 3, 0xb, 0, 0, 0, 0\n\
                 .section .debug_info\n.long 2f - 1f\n1: .short 4\n.long 0\n.byte 8, 1\n";
    text(&[
        (start, 1),
        (".byte 2\n", depth),
        (".byte 3\n", 1),
        (".byte 0\n", depth + 1),
        ("2:\n", 1),
    ])
}

pub fn remembered_states(depth: u64) -> Vec<u8> {
    let start = ".cfi_sections .debug_frame\n.type f,@function\nf: .cfi_startproc\n";
    text(&[
        (start, 1),
        (".cfi_remember_state\n", depth),
        ("s_endpgm\n.cfi_endproc\n.size f, 4\n", 1),
    ])
}

pub fn countdown(rounds: u64) -> Vec<u8> {
    format!("constu {rounds}; lit1; minus; dup; bra -6").into()
}

pub fn parts(count: u64) -> Vec<u8> {
    format!("regx s4; extend 8 {count}").into()
}

pub fn levels(count: u64) -> Vec<u8> {
    text(&[("regx s4", 1), ("; extend 8 1", count)])
}

pub fn squarings(count: u64) -> Vec<u8> {
    text(&[("push_lane", 1), ("; dup; mul", count)])
}

/// A state file whose entries each call the next.
pub fn procedures(depth: u64) -> Vec<u8> {
    let calls: String = (1..depth).map(|at| format!(r#""{at}": "call2 {}", "#, at + 1)).collect();
    format!(r#"{{"context": {{"entries": {{{calls}"{depth}": "lit0"}}}}}}"#).into()
}

/// A function whose parameter is a template with the level below it as both arguments.
pub fn doubling_name(depth: u64) -> Vec<u8> {
    let [starts, ends] =
        [("V?$a@", depth), ("V1@@@", depth - 1)].map(|(part, count)| part.repeat(count as usize));
    let name = format!("\"?f@@YAX{starts}H@@{ends}@Z\"");
    format!(".type {name},@function\n{name}: s_endpgm\n.size {name}, 4\n").into()
}

/// A module whose word 0x21 has `depth` calls inlined around it.
pub fn inlined_calls(depth: u64) -> Vec<u8> {
    let instruction =
        |opcode: u32, words: &[u32]| [&[(words.len() as u32 + 1) << 16 | opcode], words].concat();
    let set =
        b"OpenCL.DebugInfo.100\0\0\0\0".as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
    let debug =
        |id, kind, operands: &[u32]| instruction(12, &[&[2, id, 1, kind], operands].concat());
    let start = [
        vec![0x0723_0203, 0x1_0000, 0, 1 << 20, 0],
        instruction(11, &[1].into_iter().chain(set).collect::<Vec<_>>()),
        instruction(54, &[2, 3, 0, 4]),
        instruction(248, &[5]),
        debug(6, 23, &[7, 10]),
        vec![1 << 16; 16],
        instruction(56, &[]),
    ];
    let calls = (10..10 + depth as u32).map(|id| debug(id, 25, &[1, 7, id + 1]));
    start.into_iter().chain(calls).flatten().flat_map(u32::to_le_bytes).collect()
}

/// A unit of DWARF 4 with a function, whose variable is a constant array of bytes.
pub fn array(count: u64) -> Vec<u8> {
    format!(
        ".type f,@function\nf: s_endpgm\n.size f, 4\n.section .debug_abbrev
         .byte 1, 0x11, 1, 0x11, 1, 0x12, 6, 0, 0, 2, 0x2e, 1, 0x11, 1, 0x12, 6, 0, 0
         .byte 3, 0x34, 0, 3, 8, 0x49, 0x13, 0x1c, 4, 0, 0, 4, 1, 1, 0x49, 0x13, 0, 0
         .byte 5, 0x21, 0, 0x37, 6, 0, 0, 6, 0x24, 0, 0xb, 0xb, 0x3e, 0xb, 0, 0, 0
         .section .debug_info
         unit: .long end - unit - 4\n.short 4\n.long 0\n.byte 8
         .irp abbreviation, 1, 2\n.byte \\abbreviation\n.quad f\n.long 4\n.endr
         .byte 3, 'a', 0\n.long array - unit, {count}\n.fill {count}, 1, 7\n.byte 0
         array: .byte 4\n.long element - unit\n.byte 5\n.long {count}\n.byte 0
         element: .byte 6, 1, 7, 0\nend:\n"
    )
    .into()
}

/// The kernel `k`, with the address of its arguments in `s[0:1]`.
fn kernel(code: &str) -> String {
    format!(
        ".globl k\n.type k,@function\n.p2align 8\nk: {code}\ns_endpgm\n.rodata\n.p2align 6
         .amdhsa_kernel k\n.amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_next_free_vgpr 4
         .amdhsa_next_free_sgpr 8\n.amdhsa_accum_offset 4\n.end_amdhsa_kernel\n"
    )
}

pub fn idle_kernel(_: u64) -> Vec<u8> {
    kernel("").into()
}

pub fn calls(depth: u64) -> Vec<u8> {
    let again = "1: s_sub_u32 s2, s2, 1\ns_cbranch_scc1 2f\ns_call_b64 s[4:5], 1b\n2:";
    kernel(&format!("s_mov_b32 s2, {depth}\n{again}")).into()
}

pub fn idle_loop(length: u64) -> Vec<u8> {
    kernel(&format!("1: .rept {length} - 1\ns_nop 0\n.endr\ns_branch 1b")).into()
}

/// Each wave counts itself in, and waits until `count` have.
pub fn meeting(count: u64) -> Vec<u8> {
    let code = format!(
        "s_load_dwordx2 s[2:3], s[0:1], 0\nv_mov_b32 v1, 1\nglobal_atomic_add v0, v1, s[2:3]
         1: global_load_dword v1, v0, s[2:3] sc1\nv_cmp_ne_u32 vcc, {count}, v1\ns_cbranch_vccnz 1b"
    );
    kernel(&code).into()
}

pub fn hidden_argument_at(offset: u64) -> Vec<u8> {
    let metadata = format!(
        ".amdgpu_metadata\namdhsa.version: [1, 2]\namdhsa.kernels: [{{.name: k, .symbol: k.kd, \
         .args: [{{.offset: {offset}, .size: 8, .value_kind: hidden_none}}], \
         .kernarg_segment_size: {}, .kernarg_segment_align: 8, .group_segment_fixed_size: 0, \
         .private_segment_fixed_size: 0, .wavefront_size: 64, .sgpr_count: 8, .vgpr_count: 4, \
         .max_flat_workgroup_size: 64}}]\n.end_amdgpu_metadata\n",
        offset + 8
    );
    (kernel("") + &metadata).into()
}

/// A run of branches to one instruction that may have a hazard.
pub fn converging_branches(count: u64) -> Vec<u8> {
    let branches = "s_cbranch_scc0 1f\n".repeat(count as usize);
    format!("v_mov_b32 v1, 0\ns_nop 7\n{branches}1: v_readfirstlane_b32 s0, v1\ns_endpgm\n").into()
}
