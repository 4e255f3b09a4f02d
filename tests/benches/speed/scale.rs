//! How a launch's time and memory grow: with the pack, with a cold cache, and with many at once.

use std::{
    fs,
    io::Read,
    process::{Child, Stdio},
    time::Instant,
};

use acpack_format::Store;
use acpack_tests::MODES;
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};

use crate::{
    bench::{Bench, first_output, first_output_and_exit, median, shown},
    launch::{LARGE_FILE, launch},
};

const AT_ONCE: u32 = 32;

/// An agent that answers its first request and then waits.
const IDLE: &str = r#"printf '#!/bin/sh\nread -r _; echo '\''{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":1}}'\''; exec cat\n' > agent"#;

pub fn measure(bench: &mut Bench) {
    bench.add("once", &format!("{IDLE}; cp -al ../tree 0"));
    bench.add(
        "tenfold",
        &format!("{IDLE}; for n in 0 1 2 3 4 5 6 7 8 9; do cp -al ../tree $n; done"),
    );
    bench.add("bulky", &format!("{IDLE}; {LARGE_FILE}"));
    let mut table = format!(
        "| Mode | Pi tree | cold cache | to exit | peak memory | ten times the tree | its peak memory | peak for 400 MB in one file | {AT_ONCE} at once | each when idle | with its snapshot |\n\
         |---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|"
    );
    // The benchmark has a mount namespace of its own.
    bench.sh("mkdir -p memory; mount -t tmpfs -o huge=within_size tmpfs memory");
    let in_memory = (
        "`landlock`, state on tmpfs".into(),
        "landlock --state ../memory",
    );
    for (name, mode) in MODES
        .map(|mode| (format!("`{mode}`"), mode))
        .into_iter()
        .chain([in_memory])
    {
        let of = |sample: &dyn Fn() -> f64| shown(median((0..5).map(|_| sample()).collect()));
        let warm = of(&|| launch(bench, "once", mode));
        let exit = of(&|| {
            first_output_and_exit(
                &mut bench.launcher(&format!("exec once --isolation {mode} -- echo")),
            )
            .1
        });
        let cold = of(&|| {
            evict(bench);
            launch(bench, "once", mode)
        });
        let tenfold = of(&|| launch(bench, "tenfold", mode));
        let peak = |pack| {
            sessions(bench, pack, mode, 1, |launcher| {
                megabytes(&format!("{launcher}/status"), "VmHWM:")
            })
            .1
        };
        let (together, idle, all) = sessions(bench, "once", mode, AT_ONCE, idle_megabytes);
        let bulky_peak = peak("bulky");
        let (once_peak, tenfold_peak, together) = (peak("once"), peak("tenfold"), shown(together));
        table += &format!(
            "\n| {name} | {warm} | {cold} | {exit} | {once_peak:.0} MB | {tenfold} | {tenfold_peak:.0} MB | {bulky_peak:.0} MB | {together} | {idle:.1} MB | {all:.0} MB |"
        );
    }
    bench.notes.push(table);
    let surveyed =
        |_| first_output(&mut bench.launcher("exec tiny --workspace ../tenfold -- echo"));
    let (taken, folders) = (
        shown(median((0..5).map(surveyed).collect())),
        bench.sh("find tenfold -type d | wc -l"),
    );
    bench.notes.push(format!(
        "The tiny pack, in a workspace of {} folders: {taken}.",
        folders.trim()
    ));
    bench.sh("rm -rf tenfold bulky catalog/*/tenfold catalog/*/bulky; pack gc");
}

/// Drops the store from the page cache.
fn evict(bench: &Bench) {
    let store = Store::new(bench.path("store"));
    for part in store
        .addresses()
        .unwrap()
        .into_iter()
        .flat_map(|address| fs::read_dir(store.folder(address)).unwrap())
    {
        posix_fadvise(
            fs::File::open(part.unwrap().path()).unwrap(),
            0,
            0,
            PosixFadviseAdvice::POSIX_FADV_DONTNEED,
        )
        .unwrap();
    }
}

/// Starts `count` sessions at once. Gives the seconds until all have answered, the median of `measure` then, and
/// what each takes of the machine's available memory.
fn sessions(
    bench: &Bench,
    pack: &str,
    mode: &str,
    count: u32,
    measure: fn(u32) -> f64,
) -> (f64, f64, f64) {
    let available = megabytes("meminfo", "MemAvailable:");
    let started = Instant::now();
    let start = |_| {
        let mut launcher = bench.launcher(&format!("run {pack} --isolation {mode}"));
        let child = launcher
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let request = b"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"initialize\",\"params\":{\"protocolVersion\":1}}\n";
        std::io::Write::write_all(&mut child.stdin.as_ref().unwrap(), request).unwrap();
        child
    };
    let mut children: Vec<Child> = (0..count).map(start).collect();
    children
        .iter_mut()
        .for_each(|child| child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap());
    let taken = started.elapsed().as_secs_f64();
    let measured = median(children.iter().map(|child| measure(child.id())).collect());
    let each = (available - megabytes("meminfo", "MemAvailable:")) / f64::from(count);
    children
        .iter_mut()
        .for_each(|child| assert!(child.wait().unwrap().success()));
    (taken, measured, each)
}

fn megabytes(file: &str, field: &str) -> f64 {
    let text = fs::read_to_string(format!("/proc/{file}"))
        .expect("reading the launcher's memory needs root");
    let kilobytes = text.lines().find_map(|line| {
        line.strip_prefix(field)?
            .split_whitespace()
            .next()?
            .parse::<f64>()
            .ok()
    });
    kilobytes.unwrap() / 1000.0
}

/// The proportional share of the launcher, its guardian and its supervisor.
fn idle_megabytes(launcher: u32) -> f64 {
    let child = |pid: &u32| {
        fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"))
            .ok()?
            .trim()
            .parse()
            .ok()
    };
    let own: Vec<u32> = std::iter::successors(Some(launcher), child)
        .take(3)
        .collect();
    assert_eq!(own.len(), 3);
    own.iter()
        .map(|pid| megabytes(&format!("{pid}/smaps_rollup"), "Pss:"))
        .sum()
}
