//! `mc --disassemble`.

use crate::support::{Run, command};

fn disassemble(flags: &[&str], input: &str) -> Run {
    Run::of(command(["mc", "-triple=amdgcn", "-mcpu=gfx900", "--disassemble"]).args(flags), input)
}

#[test]
fn bytes_run_on_over_lines_in_any_base() {
    let run =
        disassemble(&[], "\u{feff}# comment\r\n0x02,0 0200\r\n191 0 0 0b10000001 0xBF").exits(0);
    assert_eq!(run.stdout, "\ts_nop 2\n\ts_endpgm\n");
    assert_eq!(disassemble(&["--hex"], "020080bf").exits(0).stdout, "\ts_nop 2\n");
}

#[test]
fn the_encoding_shown_leaves_out_ignored_bits() {
    let run = disassemble(&["-show-encoding"], "0x00 0x78 0x01 0xd1 0x01 0x02 0x00 0x00").exits(0);
    let encoding = "; encoding: [0x00,0x00,0x01,0xd1,0x01,0x02,0x00,0x00]";
    assert_eq!(run.stdout, format!("\tv_add_f32_e64 v0, s1, s1                {encoding}\n"));
}

#[test]
fn an_invalid_word_is_a_warning_but_fails_a_block() {
    let warning = "<stdin>:2:2: warning: invalid instruction encoding";
    disassemble(&[], "\n 255 255 255 255 0 0 128 191")
        .exits(0)
        .complains(warning)
        .prints("s_nop 0");
    let block = disassemble(&[], "\n[255 255 255 255 0 0 128 191]").exits(1).complains(warning);
    assert_eq!(block.stdout, "");
    disassemble(&[], "0 256").exits(1).complains("<stdin>:1:3: error: invalid input token");
}

#[test]
fn words_that_crash_llvm_are_invalid() {
    for input in ["0xff 2 0 0x7e", "0 0 3 0xd1 0 0xfe 1 0", "0xf9 0 0x59 0 0 0 0 7"] {
        disassemble(&[], input).exits(0).complains("<stdin>:1:1: warning: invalid instruction");
    }
}

/// A GPU is a row in `target` and a name in the instruction tables, and neither may be forgotten.
#[test]
fn the_two_tables_of_processors_agree() {
    use gcnkit::target::{Generation, PROCESSORS};
    // LLVM 22 has dropped these, so there is nothing to derive their instructions from.
    const DROPPED: [&str; 2] = ["gfx940", "gfx941"];
    let supported =
        PROCESSORS.iter().filter(|processor| processor.generation() >= Generation::Gfx8);
    let mut described: Vec<_> = supported.map(|processor| processor.name).collect();
    let mut decoded: Vec<_> = gcnkit::isa::Isa::processors().chain(DROPPED).collect();
    described.sort_unstable();
    decoded.sort_unstable();
    assert_eq!(described, decoded, "target/src/processor.rs and isa/tables/models.txt");
}
