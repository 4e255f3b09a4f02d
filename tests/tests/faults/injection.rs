//! Has `strace` put one fault at each step of a command in turn.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    process::Command,
};

use acpack_tests::{Outcome, Run, World};

use crate::fixtures::{leftovers, under, verified};

/// Calls that take room, that change the disk otherwise, and that only look at it.
const GROWING: &str =
    "openat,mkdir,mkdirat,write,pwrite64,ftruncate,fsync,fdatasync,rename,renameat,symlinkat";
const CHANGING: &str = "unlinkat,chmod,fchmod,flock,mount,fsmount,move_mount";
const LOOKING: &str = "read,pread64,getdents64,statx";

pub struct Scenario<'a> {
    /// Fills a new world, and gives the command.
    pub prepare: &'a dyn Fn(&World) -> Command,
    /// Checks what must hold however the command ended.
    pub is_sound: &'a dyn Fn(&World),
    /// Checks what must hold once the command has succeeded.
    pub is_done: &'a dyn Fn(&World),
    /// What else the sweep may need, after the command has run again.
    pub settle: &'a dyn Fn(&World),
    /// How many names the command publishes.
    pub publishes: usize,
}

/// Other people's files, and links to them, in the folders that are swept.
const FOREIGN: [&str; 4] = [
    "outside/kept",
    "store/tmp/notes/kept",
    "cache/acpack/tmp/notes/kept",
    "store/v1/kept",
];

impl Scenario<'_> {
    pub fn inject_everywhere(&self, name: &str) {
        let (world, mut command) = self.start();
        let all = [GROWING, CHANGING, LOOKING].join(",");
        traced(&world, &command, &all, "--decode-fds=path").ok();
        let trace = world.read("trace");
        assert_eq!(synced_before_named(&trace), self.publishes);
        self.recovers(&world, &mut command);

        let mut injected = 0;
        for (call, nth) in steps(&trace, world.root().to_str().unwrap()) {
            let is_in = |calls: &str| calls.split(',').any(|one| one == call);
            let faults = [
                ("error=EIO", true),
                ("error=ENOSPC", is_in(GROWING)),
                ("signal=KILL", !is_in(LOOKING)),
            ];
            for (fault, _) in faults.into_iter().filter(|(_, applies)| *applies) {
                let (world, mut command) = self.start();
                let outcome = traced(
                    &world,
                    &command,
                    call,
                    &format!("--inject={call}:{fault}:when={nth}"),
                );
                let trace = world.read("trace");
                injected += usize::from(
                    trace.contains("(INJECTED)") || trace.contains("killed by SIGKILL"),
                );
                let _context = OnFailure(format!(
                    "{name}, {fault} at {call} number {nth}: {outcome:#?}\n{trace}"
                ));
                assert!(!outcome.stderr.contains("panicked") && outcome.code != Some(TIMED_OUT));
                verified(&world);
                (self.is_sound)(&world);
                if outcome.code == Some(0) {
                    (self.is_done)(&world);
                }
                self.recovers(&world, &mut command);
            }
        }
        println!("{name}: {injected} faults injected");
        assert!(injected > 50);
    }

    fn start(&self) -> (World, Command) {
        let world = World::new();
        FOREIGN
            .iter()
            .for_each(|path| drop(world.write(path, "kept")));
        fs::set_permissions(world.path("outside"), fs::Permissions::from_mode(0o751)).unwrap();
        symlink(
            world.path("outside"),
            world.path("store/tmp/acpack.tmp.link"),
        )
        .unwrap();
        let mut command = (self.prepare)(&world);
        // Calls are numbered by thread, so the numbers hold only while the same thread does the same work.
        command.env("RAYON_NUM_THREADS", "1");
        (world, command)
    }

    fn recovers(&self, world: &World, command: &mut Command) {
        command.run().ok();
        (self.is_done)(world);
        (self.settle)(world);
        assert_eq!(leftovers(world), Vec::<std::path::PathBuf>::new());
        assert!(FOREIGN.iter().all(|path| world.read(path) == "kept"));
        assert_eq!(
            fs::metadata(world.path("outside"))
                .unwrap()
                .permissions()
                .mode()
                & 0o777,
            0o751
        );
    }
}

const TIMED_OUT: i32 = 124;

/// Programs that the command starts get no fault.
fn traced(world: &World, command: &Command, calls: &str, option: &str) -> Outcome {
    let (calls, output) = (format!("--trace={calls}"), "--output=../trace");
    let strace = [
        "timeout",
        "-k5",
        "60",
        "strace",
        "--follow-forks",
        "--detach-on=execve",
        output,
        &calls,
        option,
    ];
    under(world, &strace, command).run()
}

/// Each call that concerns the world, as its name and its number in its thread.
fn steps<'a>(trace: &'a str, root: &str) -> BTreeSet<(&'a str, usize)> {
    let (mut counts, mut steps) = (BTreeMap::new(), BTreeSet::new());
    for (head, arguments) in trace.lines().filter_map(|line| line.split_once('(')) {
        let [thread, call] = head.split_whitespace().collect::<Vec<_>>()[..] else {
            continue;
        };
        let nth = *counts
            .entry((thread, call))
            .and_modify(|count| *count += 1)
            .or_insert(1);
        if arguments
            .replace(&format!("AT_FDCWD<{root}"), "")
            .contains(root)
            || call.contains("mount")
        {
            steps.insert((call, nth));
        }
    }
    steps
}

/// Checks that all that was written in a pack, lock or session was synced before its rename. Gives their number.
fn synced_before_named(trace: &str) -> usize {
    let (mut unsynced, mut published) = (BTreeSet::<&str>::new(), 0);
    for line in trace.lines() {
        let (file, names) = (
            line.split(['<', '>']).nth(1).unwrap_or_default(),
            Vec::from_iter(line.split('"')),
        );
        if line.contains(" write(") || line.contains(" pwrite64(") {
            unsynced.insert(file);
            unsynced.extend(file.rsplit_once('/').map(|(folder, _)| folder));
        } else if line.contains(" fsync(") {
            unsynced.remove(file);
        } else if line.contains(" rename")
            && ["/v1/", "/closures/", "/sessions/"]
                .iter()
                .any(|it| names[3].contains(it))
        {
            assert_eq!(
                unsynced.iter().find(|file| file.starts_with(names[1])),
                None,
                "{line}"
            );
            published += 1;
        }
    }
    published
}

struct OnFailure(String);

impl Drop for OnFailure {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.0);
        }
    }
}
