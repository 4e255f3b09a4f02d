//! Runs each piece of work beside its peer, and prints the ratio of the medians.
//!
//! `cargo bench --workspace --bench speed -- [GROUP…] [--chart FILE.svg]`; `docs/performance.md`
//! has the method.

mod agents;
mod bench;
mod chart;
mod gate;
mod inside;
mod launch;
mod options;
mod packer;
mod proxy;
mod scale;
mod services;
mod shared;

use std::{env, fs, process::ExitCode};

use acpack_tests::network::again_in_own_network;
use bench::Bench;

type Group = fn(&mut Bench);

const GROUPS: [(&str, Group); 12] = [
    ("launch", launch::measure),
    ("tiny", launch::tiny),
    ("shared", shared::measure),
    ("inside", inside::measure),
    ("chores", inside::chores),
    ("options", options::measure),
    ("services", services::measure),
    ("agents", agents::measure),
    ("packer", packer::measure),
    ("gate", gate::measure),
    ("proxy", proxy::measure),
    ("scale", scale::measure),
];

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let mut bench = Bench::new();
    if let Some(mut again) = again_in_own_network() {
        bench.download();
        let status = again.args(&arguments).status().unwrap();
        return if status.success() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        };
    }
    let is_named = |name: &str| arguments.iter().any(|argument| argument == name);
    let run_all = !GROUPS.iter().any(|(name, _)| is_named(name));
    println!("| Work | Time | Peer | Time | Ratio |\n|---|--:|---|--:|--:|");
    for (name, measure) in GROUPS {
        if run_all || is_named(name) {
            measure(&mut bench);
        }
    }
    for note in &bench.notes {
        println!("\n{note}");
    }
    if let Some([_, file]) = arguments.windows(2).find(|pair| pair[0] == "--chart") {
        let path = acpack_tests::binaries::repository().join(file);
        fs::write(path, chart::draw(&bench.rows)).unwrap();
    }
    ExitCode::SUCCESS
}
