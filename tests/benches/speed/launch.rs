//! From spawn to the command's first output.

use acpack_tests::{MODES, binaries};

use crate::bench::{Bench, first_output};

pub const LARGE_FILE: &str = "head -c 400000000 /dev/urandom > file";

pub fn launch(bench: &Bench, pack: &str, mode: &str) -> f64 {
    first_output(&mut bench.launcher(&format!("exec {pack} --isolation {mode} -- echo")))
}

/// The time that the baseline gives for itself, which leaves out Node's start and the removal of
/// its copy.
pub fn baseline(bench: &Bench) -> f64 {
    let printed =
        bench.sh("node $REPOSITORY/tests/benches/node-admission.mjs tuned tree tree.json .");
    let report: serde_json::Value = serde_json::from_str(&printed).unwrap();
    report["seconds"].as_f64().unwrap()
}

pub fn measure(bench: &mut Bench) {
    for mode in MODES {
        let work = format!("launch, Pi tree, `{mode}`");
        bench.compare(
            11,
            (&work, &|bench| launch(bench, "tree", mode)),
            ("`node-admission.mjs tuned`", &baseline),
        );
    }

    bench.add(
        "large",
        &format!("printf '#!/bin/sh\\n' > agent; {LARGE_FILE}"),
    );
    for mode in MODES {
        let work = format!("launch, one 400 MB file, `{mode}`");
        let ours: (&str, &dyn Fn(&Bench) -> f64) = (&work, &|bench| launch(bench, "large", mode));
        let by_hand = |bench: &Bench| {
            let taken = bench.time("", "cp large/file copy; openssl dgst -sha256 copy");
            // The copy is removed at once, as the launcher removes its snapshot, so that each
            // side can reuse the memory that the other has just freed.
            bench.sh("rm copy");
            taken
        };
        bench.compare(11, ours, ("`cp`, `openssl dgst`", &by_hand));
        let on_one_core = |bench: &Bench| {
            let mut taskset = bench.command("taskset");
            taskset
                .args(["-c", "0"])
                .arg(binaries::folder().join("launcher"))
                .current_dir(bench.path("workspace"));
            first_output(taskset.args(["exec", "large", "--isolation", mode, "--", "echo"]))
        };
        bench.compare(11, ours, ("`launcher` on one core", &on_one_core));
    }
}

pub fn tiny(bench: &mut Bench) {
    let options = "--unshare-all --ro-bind / / --proc /proc --dev /dev --tmpfs /tmp echo";
    let bwrap =
        |bench: &Bench| first_output(bench.command("/usr/bin/bwrap").args(options.split(' ')));
    for mode in MODES {
        let work = format!("launch, tiny pack, `{mode}`");
        bench.compare(
            101,
            (&work, &|bench| launch(bench, "tiny", mode)),
            ("`bwrap --unshare-all`", &bwrap),
        );
    }
}
