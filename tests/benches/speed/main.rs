//! Runs each piece of work beside its peer, and prints the ratio of the medians.
//!
//! `cargo bench --workspace --bench speed -- [GROUP…] [--chart FILE.svg]`; `docs/performance.md` has the method.

mod agents;
mod bench;
mod chart;
mod inside;
mod launch;
mod packer;
mod relays;
mod scale;

use std::{env, fs, process::ExitCode};

use acpack_tests::network::again_in_own_network;
use bench::Bench;

type Group = fn(&mut Bench);

const GROUPS: [(&str, Group); 8] = [
    ("launch", launch::measure),
    ("tiny", launch::tiny),
    ("agents", agents::measure),
    ("packer", packer::measure),
    ("gate", relays::gate),
    ("proxy", relays::proxy),
    ("inside", inside::measure),
    ("scale", scale::measure),
];

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let mut bench = Bench::new();
    if let Some(mut again) = again_in_own_network() {
        bench.download();
        return ExitCode::from(u8::from(
            !again.args(&arguments).status().unwrap().success(),
        ));
    }
    let named = |name: &str| arguments.iter().any(|argument| argument == name);
    let all = !GROUPS.iter().any(|(name, _)| named(name));
    println!("| Work | Time | Peer | Time | Ratio |\n|---|--:|---|--:|--:|");
    GROUPS
        .iter()
        .filter(|(name, _)| all || named(name))
        .for_each(|(_, measure)| measure(&mut bench));
    bench.notes.iter().for_each(|note| println!("\n{note}"));
    if let Some([_, file]) = arguments.windows(2).find(|pair| pair[0] == "--chart") {
        fs::write(
            acpack_tests::binaries::repository().join(file),
            chart::draw(&bench.rows),
        )
        .unwrap();
    }
    ExitCode::SUCCESS
}
