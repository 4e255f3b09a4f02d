//! Has `strace` put one fault at each step of a command in turn.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    process::Command,
};

use acpack_tests::{Outcome, Run, World, eventually};

use crate::fixtures::{TIMEOUT, launch_and_sweep, leftovers, under, verified};

/// System calls that take room on the disk.
const GROWING: &str = "openat,mkdir,mkdirat,write,pwrite64,ftruncate,fsync,fdatasync,rename,renameat,renameat2,symlinkat";
/// System calls that change the disk in other ways.
const CHANGING: &str = "unlinkat,chmod,fchmod,flock,mount,fsmount,move_mount";
/// System calls that only read the disk.
const LOOKING: &str = "read,pread64,getdents64,statx";

pub struct Scenario<'a> {
    /// Fills a new world, and gives the command.
    pub prepare: &'a dyn Fn(&World) -> Command,
    /// Checks what must hold however the command ended.
    pub check_always: &'a dyn Fn(&World),
    /// Checks what must hold once the command has succeeded.
    pub check_success: &'a dyn Fn(&World),
    /// Does whatever else is needed to sweep the leftovers, after the command has run again.
    pub finish_sweep: &'a dyn Fn(&World),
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

impl<'a> Scenario<'a> {
    /// A launch whose agent adds its pack's line, `data`, to the file `ran`.
    pub fn of_launch(prepare: &'a dyn Fn(&World) -> Command, publishes: usize) -> Self {
        Self {
            prepare,
            check_always: &|world| {
                eventually(TIMEOUT, "no process is left", || {
                    world.processes().is_empty()
                });
                let ran = fs::read_to_string(world.path("workspace/ran")).unwrap_or_default();
                assert!(ran.is_empty() || ran == "data\n");
            },
            check_success: &|world| assert!(world.read("workspace/ran").ends_with("data\n")),
            finish_sweep: &|world| {
                if world.launch_folders() > 0 {
                    launch_and_sweep(world, &verified(world)[0]);
                }
            },
            publishes,
        }
    }

    pub fn inject_everywhere(&self, name: &str) {
        assert!(self.inject_where(name, &|_, _| true) > 50);
    }

    /// `is_step` picks calls by their name and arguments. Returns how many faults were injected.
    pub fn inject_where(&self, name: &str, is_step: &dyn Fn(&str, &str) -> bool) -> usize {
        let (world, mut command) = self.start();
        let all = [GROWING, CHANGING, LOOKING].join(",");
        traced(&world, &command, &all, "--decode-fds=path").ok();
        let trace = world.read("trace");
        assert_eq!(synced_before_named(&trace), self.publishes);
        self.recovers(&world, &mut command);

        let mut injected = 0;
        for (call, nth) in steps(&trace, world.root().to_str().unwrap(), is_step) {
            for fault in faults_of(call) {
                if self.inject(name, call, nth, fault) {
                    injected += 1;
                }
            }
        }
        println!("{name}: {injected} faults injected");
        injected
    }

    /// Runs the command in a new world, with `fault` at the `nth` use of `call`, and checks what
    /// is left. Returns whether the command got as far as the fault.
    fn inject(&self, name: &str, call: &str, nth: usize, fault: &str) -> bool {
        let (world, mut command) = self.start();
        let option = format!("--inject={call}:{fault}:when={nth}");
        let outcome = traced(&world, &command, call, &option);
        let trace = world.read("trace");
        let _context = PrintOnPanic(format!(
            "{name}, {fault} at {call} number {nth}: {outcome:#?}\n{trace}"
        ));
        assert!(!outcome.stderr.contains("panicked"));
        assert_ne!(outcome.code, Some(TIMED_OUT));
        verified(&world);
        (self.check_always)(&world);
        if outcome.code == Some(0) {
            (self.check_success)(&world);
        }
        self.recovers(&world, &mut command);
        trace.contains("(INJECTED)") || trace.contains("killed by SIGKILL")
    }

    fn start(&self) -> (World, Command) {
        let world = World::new();
        for path in FOREIGN {
            world.write(path, "kept");
        }
        fs::set_permissions(world.path("outside"), fs::Permissions::from_mode(0o751)).unwrap();
        symlink(
            world.path("outside"),
            world.path("store/tmp/acpack.tmp.link"),
        )
        .unwrap();
        let mut command = (self.prepare)(&world);
        // Calls are numbered by thread, so the numbers hold only while the same thread does the
        // same work.
        command.env("RAYON_NUM_THREADS", "1");
        (world, command)
    }

    fn recovers(&self, world: &World, command: &mut Command) {
        command.run().ok();
        (self.check_success)(world);
        (self.finish_sweep)(world);
        assert_eq!(leftovers(world), Vec::<std::path::PathBuf>::new());
        assert!(FOREIGN.iter().all(|path| world.read(path) == "kept"));
        let outside = fs::metadata(world.path("outside")).unwrap();
        assert_eq!(outside.permissions().mode() & 0o777, 0o751);
    }
}

/// The faults that make sense at this system call, as `strace` spells them.
fn faults_of(call: &str) -> Vec<&'static str> {
    let is_in = |calls: &str| calls.split(',').any(|listed| listed == call);
    let mut faults = vec!["error=EIO"];
    if is_in(GROWING) {
        faults.push("error=ENOSPC");
    }
    if !is_in(LOOKING) {
        faults.push("signal=KILL");
    }
    faults
}

/// The exit status of `timeout` when the time ran out.
const TIMED_OUT: i32 = 124;

/// Runs `command` under `strace`, which leaves alone the programs that the command starts.
fn traced(world: &World, command: &Command, calls: &str, option: &str) -> Outcome {
    let calls = format!("--trace={calls}");
    let output = "--output=../trace";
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
fn steps<'a>(
    trace: &'a str,
    root: &str,
    is_step: &dyn Fn(&str, &str) -> bool,
) -> BTreeSet<(&'a str, usize)> {
    let mut counts = BTreeMap::new();
    let mut steps = BTreeSet::new();
    for (head, arguments) in trace.lines().filter_map(|line| line.split_once('(')) {
        let [thread, call] = head.split_whitespace().collect::<Vec<_>>()[..] else {
            continue;
        };
        let count = counts.entry((thread, call)).or_insert(0);
        *count += 1;
        // The working directory is in the world, but that alone does not make a call concern it.
        let arguments = arguments.replace(&format!("AT_FDCWD<{root}"), "");
        let concerns_world = arguments.contains(root) || call.contains("mount");
        if concerns_world && is_step(call, &arguments) {
            steps.insert((call, *count));
        }
    }
    steps
}

/// Checks that whatever was written in a pack, lock or session was synced before its rename.
/// Returns the number of those renames.
fn synced_before_named(trace: &str) -> usize {
    let mut unsynced = BTreeSet::<&str>::new();
    let mut published = 0;
    for line in trace.lines() {
        // `strace` prints a descriptor's path in angle brackets, and a path argument in quotes.
        let file = line.split(['<', '>']).nth(1).unwrap_or_default();
        if line.contains(" write(") || line.contains(" pwrite64(") {
            unsynced.insert(file);
            if let Some((folder, _)) = file.rsplit_once('/') {
                unsynced.insert(folder);
            }
        } else if line.contains(" fsync(") {
            unsynced.remove(file);
        } else if line.contains(" rename") {
            let pieces: Vec<&str> = line.split('"').collect();
            let from = pieces[1];
            let to = pieces[3];
            let is_publication = ["/v1/", "/closures/", "/sessions/"]
                .iter()
                .any(|folder| to.contains(folder));
            if is_publication {
                let missed = unsynced.iter().find(|file| file.starts_with(from));
                assert_eq!(missed, None, "{line}");
                published += 1;
            }
        }
    }
    published
}

struct PrintOnPanic(String);

impl Drop for PrintOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.0);
        }
    }
}
