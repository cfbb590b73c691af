//! Small functions whose answers follow from the calling convention.

use gcnkit_flow::Home::{Lane, Scalar, Stack};
use gcnkit_flow::*;
use gcnkit_isa::Isa;

/// Assembled lines, and the address of each.
struct Code {
    isa: Isa,
    bytes: Vec<u8>,
    lines: Vec<(String, u64)>,
}

impl Code {
    fn new(processor: &str, text: &str) -> Self {
        let mut code =
            Self { isa: Isa::new(processor).unwrap(), bytes: Vec::new(), lines: Vec::new() };
        for line in text.split(['\n', ';']).map(str::trim).filter(|line| !line.is_empty()) {
            code.lines.push((line.to_owned(), 0x1000 + code.bytes.len() as u64));
            code.bytes.extend(code.isa.assemble(line).unwrap().bytes());
        }
        code
    }

    fn function(&self) -> Function<'_> {
        Function::new(self.isa, 0x1000, &self.bytes)
    }

    /// The address of the last line that starts with `text`.
    fn at(&self, text: &str) -> u64 {
        self.lines.iter().rfind(|(line, _)| line.starts_with(text)).unwrap().1
    }

    fn row(&self, text: &str) -> Row {
        Frames::derive(&self.function()).unwrap().row_at(self.at(text)).unwrap().clone()
    }
}

const IN_PLACE: ReturnAddress = ReturnAddress::In([Scalar(30), Scalar(31)]);

fn pointer(sgpr: u8, offset: i32) -> Option<Pointer> {
    Some(Pointer { sgpr, offset })
}

#[test]
fn rules_hold_through_prologue_call_and_epilogue() {
    let code = Code::new(
        "gfx90a",
        "s_mov_b32 s16, s33; s_mov_b32 s33, s32
         s_or_saveexec_b64 s[18:19], -1; buffer_store_dword v40, off, s[0:3], s33 offset:4; s_mov_b64 exec, s[18:19]
         v_writelane_b32 v40, s16, 2; s_addk_i32 s32, 0x400; buffer_store_dword v41, off, s[0:3], s33
         v_writelane_b32 v40, s30, 0; v_writelane_b32 v40, s31, 1; v_mov_b32 v41, v0
         s_swappc_b64 s[30:31], s[4:5]
         buffer_load_dword v41, off, s[0:3], s33
         v_readlane_b32 s31, v40, 1; v_readlane_b32 s30, v40, 0; s_mov_b32 s32, s33; v_readlane_b32 s4, v40, 2
         s_or_saveexec_b64 s[6:7], -1; buffer_load_dword v40, off, s[0:3], s33 offset:4; s_mov_b64 exec, s[6:7]
         s_mov_b32 s33, s4; s_setpc_b64 s[30:31]",
    );
    let (s33, v40, v41) = (Reg::scalar(33), Reg::vector(40), Reg::vector(41));
    let slot = |offset| Slot { base: None, offset };
    assert_eq!(code.row("s_or_saveexec_b64 s[18").saved, [(s33, Scalar(16))]);
    let call = code.row("s_swappc");
    assert_eq!(
        (call.cfa, call.return_address),
        (pointer(33, 0), ReturnAddress::In([Lane(v40, 0), Lane(v40, 1)]))
    );
    let saved = [
        (s33, Lane(v40, 2)),
        (v40, Stack(slot(4), Lanes::All)),
        (v41, Stack(slot(0), Lanes::ActiveOnEntry)),
    ];
    assert_eq!(call.saved, saved);
    let late = code.row("s_mov_b32 s33, s4");
    assert_eq!((late.return_address, late.saved), (IN_PLACE, vec![(s33, Scalar(4))]));
    let last = code.row("s_setpc");
    assert_eq!((last.cfa, last.saved), (pointer(32, 0), vec![]));
}

#[test]
fn a_realigned_frame_with_alloca_is_found_through_the_base_pointer() {
    let code = Code::new(
        "gfx942",
        "s_mov_b32 s1, s33; s_add_i32 s33, s32, 63; s_and_b32 s33, s33, 0xffffffc0; s_mov_b32 s2, s34; s_mov_b32 s34, s32
         scratch_store_dword off, v40, s33 offset:8; v_mov_b32 v40, 0; v_readfirstlane_b32 s0, v0; s_add_i32 s32, s32, s0
         s_nop 0; s_mov_b32 s32, s34; s_setpc_b64 s[30:31]",
    );
    let row = code.row("s_nop");
    assert_eq!(row.cfa, pointer(34, 0));
    assert_eq!(
        row.saved[2],
        (Reg::vector(40), Stack(Slot { base: pointer(33, 0), offset: 8 }, Lanes::ActiveOnEntry))
    );
}

#[test]
fn a_long_branch_is_an_edge_and_a_tail_call_is_not() {
    let far = |distance| {
        format!(
            "s_getpc_b64 s[4:5]; s_add_u32 s4, s4, {distance}; s_addc_u32 s5, s5, 0; s_setpc_b64 s[4:5]"
        )
    };
    let code = Code::new(
        "gfx942",
        &format!(
            "s_add_i32 s32, s32, 8; {}; s_nop 1; s_add_i32 s32, s32, -8; {}",
            far(16),
            far(4096)
        ),
    );
    assert_eq!(code.row("s_add_i32 s32, s32, -8").cfa, pointer(32, -8));
    assert!(!code.row("s_nop 1").is_complete());
    assert_eq!(Graph::new(&code.function()).blocks.last().unwrap().exit, Some(Exit::Jump));
}

#[test]
fn what_differs_between_paths_is_unknown() {
    let code = Code::new(
        "gfx1100",
        "s_cbranch_scc0 2; s_add_i32 s32, s32, 8; s_mov_b32 s35, 0; s_nop 0; s_setpc_b64 s[30:31]",
    );
    let row = code.row("s_nop");
    assert_eq!(
        (row.cfa, row.return_address, row.saved),
        (None, IN_PLACE, vec![(Reg::scalar(35), Home::Unknown)])
    );
}

#[test]
fn a_call_loses_what_is_not_saved() {
    let code =
        Code::new("gfx942", "v_mov_b32 v1, 0; s_nop 0; s_swappc_b64 s[30:31], s[4:5]; s_endpgm");
    assert_eq!(code.row("s_swappc").return_address, ReturnAddress::Unknown);
    let frames = Frames::derive(&code.function()).unwrap();
    let has = |line, index| frames.untouched_at(code.at(line)).contains(Reg::vector(index));
    assert_eq!(
        [has("s_nop", 0), has("s_nop", 1), has("s_swappc", 0), has("s_swappc", 40)],
        [true, false, false, true]
    );
    let other = Code::new("gfx906", "s_setpc_b64 s[18:19]");
    assert_eq!(Frames::derive(&other.function()).err(), Some(Undecided::OtherConvention));
}

#[test]
fn values_live_around_loops() {
    let code = Code::new(
        "gfx942",
        "v_mov_b32 v1, 0; v_mov_b32 v2, 0; v_add_u32 v2, v2, v1; s_cbranch_scc0 -2; v_mov_b32 v3, v2; s_cbranch_vccz -5; s_endpgm",
    );
    let graph = Graph::new(&code.function());
    let pressures = Liveness::new(&graph, RegisterSet::default()).pressures();
    assert_eq!(
        pressures.iter().map(|pressure| pressure.vgprs).collect::<Vec<_>>(),
        [1, 2, 2, 2, 2, 1, 0]
    );
    assert_eq!(graph.loop_depths(), [0, 1, 2, 1, 0]);
}

#[test]
fn a_spill_is_a_store_that_is_loaded_again() {
    let code = Code::new(
        "gfx942",
        "scratch_store_dwordx2 off, v[0:1], off offset:8; scratch_store_dword off, v2, off; v_writelane_b32 v3, s4, 5
         scratch_load_dword v2, v4, off; v_readlane_b32 s5, v0, 63; v_readlane_b32 s4, v3, 5
         s_movk_i32 s0, 12; scratch_load_dword v0, off, s0; s_endpgm",
    );
    let found: Vec<_> = spills(&code.function())
        .1
        .iter()
        .map(|spill| (spill.step, spill.kind, spill.registers))
        .collect();
    use SpillKind::*;
    assert_eq!(
        found,
        [(0, VectorSpill, 2), (2, ScalarSpill, 1), (5, ScalarReload, 1), (7, VectorReload, 1)]
    );
}

#[test]
fn any_bytes_give_rows_that_cover_them() {
    let object = std::fs::read("../../fixtures/symbolize/frames.co").unwrap();
    let functions = Function::all(&gcnkit_object::CodeObject::parse(&object).unwrap()).unwrap();
    let mut random = fastrand::Rng::with_seed(3);
    for function in functions.iter().cycle().take(2000) {
        let mut code = function.code.to_vec();
        for _ in 0..random.usize(..12) {
            let at = random.usize(..code.len());
            code[at] ^= 1 << random.u8(..8);
        }
        let mutant = Function { code: &code, is_kernel: false, ..*function };
        let (graph, _) = spills(&mutant);
        assert_eq!(graph.loop_depths().len(), graph.blocks.len());
        let Ok(frames) = Frames::derive(&mutant) else { continue };
        assert!(frames.rows().windows(2).all(|pair| pair[0].end == pair[1].start));
        assert_eq!(
            (frames.rows()[0].start, frames.rows().last().unwrap().end),
            (mutant.address, mutant.end())
        );
    }
}
