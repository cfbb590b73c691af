//! The rule against what real drivers pass to their jobs.

use gcnkit_driver::{Device, Job, Mode, Model, Toolchain};

const TABLE: &str = include_str!("../../../fixtures/containers/debug-formats.tsv");

fn columns(job: &Job) -> [String; 3] {
    let version = job.dwarf_version.map_or("-".to_owned(), |version| version.to_string());
    [job.level.to_string(), job.format.to_string(), version]
}

#[test]
fn every_row_of_the_table_is_predicted() {
    let mut count = 0;
    for row in TABLE.lines().skip(1) {
        let cells: Vec<_> = row.split('\t').collect();
        let toolchain = Toolchain {
            compiler: cells[0].parse().unwrap(),
            host: format!("x86_64-pc-{}", cells[1]),
            mode: if cells[2] == "clang-cl" { Mode::Cl } else { Mode::Gcc },
            model: match cells[3] {
                "hip" | "hip-spirv" => Model::Hip,
                "cuda" => Model::Cuda,
                "openmp" => Model::OpenMp,
                "sycl" => Model::Sycl,
                _ => Model::None,
            },
        };
        let device = (cells[8] != "-").then(|| Device { triple: cells[8].to_owned(), arch: None });
        let flags: Vec<_> = cells[4].split(' ').filter(|&flag| flag != "-").collect();
        let (host, devices) = toolchain.jobs(device.as_slice(), &flags);
        assert_eq!(columns(&host), cells[5..8], "the host of {row}");
        devices
            .iter()
            .for_each(|job| assert_eq!(columns(job), cells[9..12], "the device of {row}"));
        count += 1;
    }
    assert_eq!(count, 1134);
}
