//! `gcnkit triage`.

use crate::support::{Run, command, gcnkit};

fn on_log(text: &str, flags: &[&str]) -> Run {
    Run::of(&mut command(["triage", "-"].iter().chain(flags)), text)
}

#[test]
fn the_text_leads_with_the_cause() {
    let run = gcnkit(["triage", "cores/gfx90a.core.zst", "--registers"]).exits(1);
    assert!(run.stdout.starts_with(
        "memory violation in gather: 1 wave on gfx90a\n  work-group (2, 1, 0), wave 0"
    ));
    run.prints("lanes 13, 17: 0x7f92c660d5e8, where the core has no mapping")
        .prints("#0 fetch (inlined) at ./gather.hip:7")
        .prints("assert trap in gather")
        .prints("s30 0xb6a61b00")
        .prints("Running: 4 waves");
}

#[test]
fn a_log_beside_a_core_confirms_the_page() {
    let run = gcnkit(["triage", "cores/gfx90a.core.zst", "agent-logs/gfx90a-gather.log", "--json"]);
    let waves = &run.exits(1).json()["waves"];
    assert_eq!(waves.as_array().unwrap().len(), 7);
    assert_eq!(waves[0]["causes"][0]["evidence"], "reported_page");
}

#[test]
fn a_split_core_needs_both_halves() {
    let [host, gpu] = ["cores/gfx90a-split.host.core.zst", "cores/gfx90a-split.gpucore.zst"];
    gcnkit(["triage", gpu, host]).exits(1).prints("memory violation in gather");
    gcnkit(["triage", gpu]).exits(2).prints("a gpucore needs its host core");
    gcnkit(["triage", host]).exits(2).complains("has no GPU state");
}

#[test]
fn a_lane_can_be_picked() {
    let report =
        gcnkit(["triage", "cores/gfx1201.core.zst", "--lane", "5", "--json"]).exits(1).json();
    assert_eq!(report["waves"][1]["work_item"], serde_json::json!([37, 0, 0]));
    gcnkit(["triage", "cores/gfx1201.core.zst", "--lane", "32"]).exits(2).complains("no lane 32");
}

#[test]
fn wrong_inputs_are_refused_by_name() {
    gcnkit(["triage", "cores/gfx1030.core.zst", "--with", "cores/gather-gfx908.co"])
        .exits(2)
        .complains("gather-gfx908.co (it is for gfx908, not gfx1030)");
    gcnkit(["triage", "cores/gather-gfx908.co"]).exits(2).complains("go after --with");
    gcnkit(["triage", "cores/gather.hip"]).exits(2).complains("gather.hip: neither a core");
}

#[test]
fn a_bare_fault_line_is_explained() {
    let line = "Memory access fault by GPU node-2 (Agent handle: 0x55d0) on address (nil)(may not be \
        exact address). Reason: Page not present or supervisor privilege.\n";
    on_log(line, &[])
        .exits(1)
        .prints("null pointer")
        .prints("isn't mapped")
        .prints("HSA_TOOLS_LIB");
}

#[test]
fn openmp_has_its_own_fault_line() {
    let line =
        "OFFLOAD ERROR: memory access fault by GPU 4 (agent 0x5a) at virtual address 0x7f10a000.";
    on_log(line, &[]).exits(1).prints("map clause").prints("page at 0x7f10a000");
}

#[test]
fn the_kernel_log_is_decoded() {
    let lines = [
        "[gfxhub0] no-retry page fault (src_id:0 ring:24 vmid:8 pasid:32770)",
        " for process train pid 4242 thread train pid 4242)",
        "  in page starting at address 0x00007f1234567000 from IH client 0x1b (UTCL2)",
        "VM_L2_PROTECTION_FAULT_STATUS:0x00841051",
        "\t Faulty UTCL2 client ID: TCP (0x8)",
    ];
    let text =
        lines.map(|line| format!("[ 812.345678] amdgpu 0000:03:00.0: amdgpu: {line}\n")).concat();
    on_log(&text.repeat(2), &[])
        .exits(1)
        .prints("(amdgpu 0000:03:00.0) (2 times)")
        .prints("train (pid 4242)")
        .prints("was a write")
        .prints("vector load")
        .prints("page at 0x7f1234567000");
}

#[test]
fn a_logged_launch_is_checked_against_the_metadata() {
    let log = |lds| {
        format!(
            ":3:rocvirtual.cpp :2774: 1 us: ShaderName : gather\n\
             :4:rocvirtual.cpp :862 : 2 us: Dispatch Header = 0xb02, setup=3, grid=[1024, 4, 2], \
             workgroup=[128, 1, 1], private_seg_size=48, group_seg_size={lds}, kernel_obj=0x7f00\n\
             :0:rocdevice.cpp :2992: 3 us: Callback: Queue 0x7f10 aborting with error : \
             HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION: The agent attempted to access memory. code: 0x29\n"
        )
    };
    let with = ["--with", "cores/gather-gfx90a.co"];
    on_log(&log(512), &with)
        .exits(1)
        .prints("the launch fits")
        .prints("outside every address space");
    on_log(&log(256), &with).exits(1).prints("gives 256 bytes of LDS, but the kernel needs 512");
}
