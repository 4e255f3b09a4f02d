//! The benchmark's folder, its clocks and its table.

use std::{
    env, fs,
    io::Read,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use acpack_tests::{Run, binaries};

pub struct Row {
    pub work: String,
    pub peer: String,
    /// The peer's time over ours.
    pub speedup: f64,
}

/// The results so far, and a folder beside the binaries that is kept between runs.
///
/// The folder holds `store`, `state`, `catalog` and `workspace`.
pub struct Bench {
    root: PathBuf,
    pub rows: Vec<Row>,
    pub notes: Vec<String>,
}

impl Bench {
    pub fn new() -> Self {
        let root = binaries::folder().with_file_name("bench");
        fs::create_dir_all(root.join("workspace")).unwrap();
        Self {
            root,
            rows: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    /// Fetches all that needs the network. `tree` is Pi with nothing left out.
    pub fn download(&self) {
        self.sh("mkdir -p catalog/manifests catalog/closures
                 for name in pi copilot copilot-own-key; do
                     for part in manifests closures; do
                         cp -rT $REPOSITORY/$part/$name catalog/$part/$name
                     done
                 done
                 cp -rT catalog/manifests/pi catalog/manifests/tree
                 cp -rT catalog/closures/pi catalog/closures/tree
                 sed -i '/^exclude/d' catalog/manifests/tree/manifest.toml
                 pack lock tree
                 pack build --candidate-providers=pi,tree,copilot-own-key
                 rm -rf tree
                 pack extract tree tree
                 node $REPOSITORY/tests/benches/node-admission.mjs index tree tree.json
                 mkdir -p npm
                 cp catalog/closures/pi/package*.json npm
                 cd npm
                 npm install --ignore-scripts --prefix adapter pi-acp@0.0.34
                 npm ci --ignore-scripts
                 npm ci --ignore-scripts --cache ../npm-cache");
        self.sh(r#"mkdir -p program/src program/.cargo
            cd program
            cp $REPOSITORY/Cargo.lock .
            echo 'fn main() {}' > src/main.rs
            printf '[workspace]\n[package]\nname = "program"\nedition = "2024"\n' > Cargo.toml
            printf '[dependencies]\nserde_json = "1"\ntoml = "1"\n' >> Cargo.toml
            rm -f .cargo/config.toml
            cargo vendor --respect-source-config > ../vendored.toml
            mv ../vendored.toml .cargo/config.toml"#);
        self.add("tiny", "printf '#!/bin/sh\\n' > agent");
    }

    /// Builds a pack of what `script` writes into an empty folder, which is kept under `name`.
    pub fn add(&self, name: &str, script: &str) {
        self.sh(&format!(
            "rm -rf {name} catalog/*/{name}
             mkdir {name}
             (cd {name}; {script}; chmod +x agent)
             pack add {name} --dir {name} -- agent
             pack build --candidate-providers={name}
             sync"
        ));
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let inherited_path = env::var("PATH").unwrap();
        let path = format!("{}:{inherited_path}", binaries::folder().display());
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(&self.root)
            .env("REPOSITORY", binaries::repository())
            .env("PATH", path)
            .env("ACPACK_STORE", self.path("store"))
            .env("ACPACK_STATE", self.path("state"))
            .env("ACPACK_CATALOG", self.path("catalog"));
        // Cargo sets these. The first would slow every program's start, and the second would
        // change where a nested build writes.
        command
            .env_remove("LD_LIBRARY_PATH")
            .env_remove("CARGO_TARGET_DIR");
        command
    }

    /// `launcher ARGUMENTS`, in the workspace. The arguments are split at spaces.
    pub fn launcher(&self, arguments: &str) -> Command {
        let mut launcher = self.command(binaries::folder().join("launcher"));
        launcher
            .current_dir(self.path("workspace"))
            .args(arguments.split_whitespace());
        launcher
    }

    pub fn sh(&self, script: &str) -> String {
        self.command("sh").args(["-ec", script]).run().ok()
    }

    /// Seconds that `script` takes, after `before` has run off the clock.
    pub fn time(&self, before: &str, script: &str) -> f64 {
        self.sh(before);
        let started = Instant::now();
        self.sh(script);
        started.elapsed().as_secs_f64()
    }

    /// Times our work and the peer's in turn, and prints their medians as a row of the table.
    ///
    /// Each side is its label, and a function that does the work once and returns the seconds.
    pub fn compare(
        &mut self,
        rounds: usize,
        (work, time_ours): (&str, &dyn Fn(&Self) -> f64),
        (peer, time_theirs): (&str, &dyn Fn(&Self) -> f64),
    ) {
        // One round that does not count warms the caches.
        time_ours(self);
        time_theirs(self);

        let mut our_samples = Vec::new();
        let mut their_samples = Vec::new();
        for _ in 0..rounds {
            our_samples.push(time_ours(self));
            their_samples.push(time_theirs(self));
        }
        let ours = median(our_samples);
        let theirs = median(their_samples);
        let speedup = theirs / ours;
        let ratio = if speedup >= 1.0 {
            format!("{speedup:.2}× faster")
        } else {
            format!("{:.2}× the time", 1.0 / speedup)
        };
        println!(
            "| {work} | {} | {peer} | {} | {ratio} |",
            format_seconds(ours),
            format_seconds(theirs)
        );
        self.rows.push(Row {
            work: work.into(),
            peer: peer.into(),
            speedup,
        });
    }
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

pub fn format_seconds(seconds: f64) -> String {
    match seconds {
        1.0.. => format!("{seconds:.2} s"),
        0.02.. => format!("{:.0} ms", seconds * 1e3),
        0.001.. => format!("{:.1} ms", seconds * 1e3),
        _ => format!("{:.0} µs", seconds * 1e6),
    }
}

/// The two parts of a command's run, in seconds.
pub struct RunTimes {
    /// From the spawn to the first byte of output.
    pub to_first_output: f64,
    /// From the first byte of output to the exit.
    pub to_exit: f64,
}

pub fn run_times(command: &mut Command) -> RunTimes {
    let started = Instant::now();
    let mut child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let first = started.elapsed();
    assert!(child.wait().unwrap().success());
    RunTimes {
        to_first_output: first.as_secs_f64(),
        to_exit: (started.elapsed() - first).as_secs_f64(),
    }
}

pub fn first_output(command: &mut Command) -> f64 {
    run_times(command).to_first_output
}
