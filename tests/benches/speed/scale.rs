//! How a launch's time and memory grow: with the pack, with a cold cache, and with many at once.

use std::{
    fs,
    io::{Read, Write},
    process::Stdio,
    time::Instant,
};

use acpack_format::Store;
use acpack_tests::MODES;
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};

use crate::{
    bench::{Bench, format_seconds, median, run_times},
    launch::{LARGE_FILE, launch},
};

pub const AT_ONCE: u32 = 32;

/// An agent that answers its first request and then waits.
const IDLE: &str = r#"cat > agent <<'END'
#!/bin/sh
read -r _; echo '{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":1}}'; exec cat
END
true"#;

const INITIALIZE: &str = concat!(
    r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1}}"#,
    "\n"
);

/// Builds `once`: the Pi tree, with an agent that only answers.
pub fn add_idle_tree(bench: &Bench) {
    bench.add("once", &format!("{IDLE}; cp -al ../tree 0"));
}

pub fn measure(bench: &mut Bench) {
    add_idle_tree(bench);
    bench.add(
        "tenfold",
        &format!("{IDLE}; for n in 0 1 2 3 4 5 6 7 8 9; do cp -al ../tree $n; done"),
    );
    bench.add("bulky", &format!("{IDLE}; {LARGE_FILE}"));
    let mut table = format!(
        "| Mode | Pi tree | cold cache | to exit | peak memory \
         | ten times the tree | its peak memory | peak for 400 MB in one file \
         | {AT_ONCE} at once | each when idle | with its snapshot |\n\
         |---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|"
    );
    // The benchmark has a mount namespace of its own.
    bench.sh("mkdir -p memory; mount -t tmpfs -o huge=within_size tmpfs memory");
    for mode in MODES {
        table += &table_row(bench, &format!("`{mode}`"), mode);
    }
    table += &table_row(
        bench,
        "`landlock`, state on tmpfs",
        "landlock --state ../memory",
    );
    bench.notes.push(table);

    bench.sh(
        "mkdir folders; cd folders; for n in $(seq 200); do mkdir -p $(seq -f $n/%g 1000); done",
    );
    let whole_launch = |bench: &Bench, workspace: &str| {
        let times =
            run_times(&mut bench.launcher(&format!("exec tiny --workspace {workspace} -- echo")));
        times.to_first_output + times.to_exit
    };
    bench.compare(
        31,
        (
            "launch and exit, in a workspace of 200,000 folders",
            &|bench| whole_launch(bench, "../folders"),
        ),
        ("in an empty one", &|bench| whole_launch(bench, ".")),
    );
    bench.sh("rm -rf folders tenfold bulky catalog/*/tenfold catalog/*/bulky; pack gc");
}

/// Measures one row of the table. `mode` is what follows `--isolation`.
fn table_row(bench: &Bench, name: &str, mode: &str) -> String {
    let warm = median_of_five(|| launch(bench, "once", mode));
    let exit = median_of_five(|| {
        let mut launcher = bench.launcher(&format!("exec once --isolation {mode} -- echo"));
        run_times(&mut launcher).to_exit
    });
    let cold = median_of_five(|| {
        evict(bench);
        launch(bench, "once", mode)
    });
    let tenfold = median_of_five(|| launch(bench, "tenfold", mode));

    let crowd = start_sessions(bench, "once", mode, AT_ONCE, idle_megabytes);
    let together = format_seconds(crowd.seconds_to_answer);
    let idle = crowd.launcher_megabytes;
    let with_snapshot = crowd.machine_megabytes;

    let peak = |pack| start_sessions(bench, pack, mode, 1, peak_megabytes).launcher_megabytes;
    let bulky_peak = peak("bulky");
    let once_peak = peak("once");
    let tenfold_peak = peak("tenfold");
    format!(
        "\n| {name} | {warm} | {cold} | {exit} | {once_peak:.0} MB \
         | {tenfold} | {tenfold_peak:.0} MB | {bulky_peak:.0} MB \
         | {together} | {idle:.1} MB | {with_snapshot:.0} MB |"
    )
}

/// The median of five timings, formatted for the table.
fn median_of_five(time: impl Fn() -> f64) -> String {
    let samples = (0..5).map(|_| time()).collect();
    format_seconds(median(samples))
}

/// Drops the store from the page cache.
fn evict(bench: &Bench) {
    let store = Store::new(bench.path("store"));
    for address in store.addresses().unwrap() {
        for part in fs::read_dir(store.folder(address)).unwrap() {
            let file = fs::File::open(part.unwrap().path()).unwrap();
            posix_fadvise(file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED).unwrap();
        }
    }
}

/// What it cost to start several sessions at once.
pub struct SessionCosts {
    /// The time until every session had answered `initialize`.
    pub seconds_to_answer: f64,
    /// The median of the launchers' memory at that moment.
    pub launcher_megabytes: f64,
    /// How much of the machine's available memory each session took.
    pub machine_megabytes: f64,
}

/// Starts `count` sessions at once. `memory_of` takes a launcher's process id.
pub fn start_sessions(
    bench: &Bench,
    pack: &str,
    mode: &str,
    count: u32,
    memory_of: fn(u32) -> f64,
) -> SessionCosts {
    let available_before = megabytes("meminfo", "MemAvailable:");
    let started = Instant::now();
    let mut children = Vec::new();
    for _ in 0..count {
        let mut launcher = bench.launcher(&format!("run {pack} --isolation {mode}"));
        let mut child = launcher
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let stdin = child.stdin.as_mut().unwrap();
        stdin.write_all(INITIALIZE.as_bytes()).unwrap();
        children.push(child);
    }
    for child in &mut children {
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    }
    let seconds_to_answer = started.elapsed().as_secs_f64();
    let launcher_megabytes = median(children.iter().map(|child| memory_of(child.id())).collect());
    let available_after = megabytes("meminfo", "MemAvailable:");
    for child in &mut children {
        assert!(child.wait().unwrap().success());
    }
    SessionCosts {
        seconds_to_answer,
        launcher_megabytes,
        machine_megabytes: (available_before - available_after) / f64::from(count),
    }
}

/// Reads a field that a file under `/proc` gives in kilobytes.
fn megabytes(file: &str, field: &str) -> f64 {
    let text = fs::read_to_string(format!("/proc/{file}"))
        .expect("reading the launcher's memory needs root");
    let value = text
        .lines()
        .find_map(|line| line.strip_prefix(field))
        .unwrap();
    let kilobytes: f64 = value.split_whitespace().next().unwrap().parse().unwrap();
    kilobytes / 1000.0
}

fn peak_megabytes(launcher: u32) -> f64 {
    megabytes(&format!("{launcher}/status"), "VmHWM:")
}

/// The proportional share of the launcher, its guardian and its supervisor.
pub fn idle_megabytes(launcher: u32) -> f64 {
    let guardian = only_child(launcher);
    let supervisor = only_child(guardian);
    [launcher, guardian, supervisor]
        .iter()
        .map(|pid| megabytes(&format!("{pid}/smaps_rollup"), "Pss:"))
        .sum()
}

fn only_child(pid: u32) -> u32 {
    let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
    children.trim().parse().expect("exactly one child")
}
