//! Launches from a shared snapshot: alone, in crowds, and at their end.

use acpack_tests::MODES;

use crate::{
    bench::{Bench, format_seconds, run_times},
    launch::{baseline, launch},
    scale::{AT_ONCE, add_idle_tree, idle_megabytes, start_sessions},
};

const CROWD: u32 = 100;

pub fn measure(bench: &mut Bench) {
    add_idle_tree(bench);
    for mode in MODES {
        // The round that does not count writes the copy.
        let shared = format!("{mode} --snapshot shared");
        bench.compare(
            11,
            (&format!("launch, Pi tree, shared, `{mode}`"), &|bench| {
                launch(bench, "tree", &shared)
            }),
            ("`node-admission.mjs tuned`", &baseline),
        );

        let together = |bench: &Bench, options: &str| {
            start_sessions(bench, "once", options, AT_ONCE, |_| 0.0).seconds_to_answer
        };
        bench.compare(
            3,
            (&format!("{AT_ONCE} at once, shared, `{mode}`"), &|bench| {
                together(bench, &shared)
            }),
            ("private snapshots", &|bench| together(bench, mode)),
        );

        let to_exit = |bench: &Bench, pack: &str, options: &str| {
            let arguments = format!("exec {pack} --isolation {options} -- echo");
            run_times(&mut bench.launcher(&arguments)).to_exit
        };
        bench.compare(
            31,
            (&format!("exit, Pi tree, shared, `{mode}`"), &|bench| {
                to_exit(bench, "tree", &shared)
            }),
            ("the tiny pack", &|bench| to_exit(bench, "tiny", mode)),
        );

        let note = crowd(bench, mode);
        bench.notes.push(note);
    }
    bench.sh("rm -rf state/snapshots");
}

/// Starts a crowd on a machine that has no copy yet.
fn crowd(bench: &Bench, mode: &str) -> String {
    bench.sh("rm -rf state/snapshots");
    let options = format!("{mode} --snapshot shared");
    let costs = start_sessions(bench, "once", &options, CROWD, idle_megabytes);
    let copies = bench.sh("find state/snapshots -maxdepth 4 -name agent | wc -l");
    format!(
        "{CROWD} at once, shared, `{mode}`: {} until all have answered; copies: {}; \
         {:.1} MB of our own memory for each, and {:.1} MB of the machine's.",
        format_seconds(costs.seconds_to_answer),
        copies.trim(),
        costs.launcher_megabytes,
        costs.machine_megabytes,
    )
}
