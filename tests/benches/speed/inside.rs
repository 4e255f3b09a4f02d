//! Ordinary work in the sandbox, timed from inside so that the launch is left out.

use std::process::Command;

use acpack_tests::{MODES, Run};

use crate::bench::Bench;

struct Work {
    name: &'static str,
    rounds: usize,
    /// Runs before each round, off the clock.
    before: &'static str,
    script: &'static str,
}

const GIT_STATUS: Work = Work {
    name: "`git status` ×10",
    rounds: 31,
    before: "cd repository; git status -s",
    script: "for _ in 0 1 2 3 4 5 6 7 8 9; do git status -s; done",
};
const CARGO_BUILD: Work = Work {
    name: "`cargo build`, 8 empty crates",
    rounds: 9,
    before: "cd crates; rm -rf target",
    script: "cargo build -q --offline",
};
const REAL_BUILD: Work = Work {
    name: "`cargo build`, with `serde_json` and `toml`",
    rounds: 5,
    before: "cd program; rm -rf target",
    script: "cargo build -q --offline",
};
const UNTAR: Work = Work {
    name: "`tar -x`, Pi tree",
    rounds: 7,
    before: "mkdir out; sync",
    script: "tar -xf tree.tar -C out",
};

const NPM_CI: Work = Work {
    name: "`npm ci`, warm cache",
    rounds: 5,
    before: "cd npm; rm -rf node_modules; sync",
    script: "npm ci --ignore-scripts --offline --no-audit --no-fund --silent --cache ../npm-cache",
};
const CHECKOUT: Work = Work {
    name: "`git checkout`, Pi tree",
    rounds: 7,
    before: "cd switching; git checkout -q empty; sync",
    script: "git checkout -q full",
};

/// Work that the project sets no target for.
const CHORES: [Work; 8] = [
    Work {
        name: "`git add`, `git commit`, Pi tree",
        rounds: 3,
        before: "mkdir out; cd out; tar -xf ../tree.tar; git init -q; sync",
        script: "git add .; git -c gc.auto=0 -c user.name=b -c user.email=b@example.test commit -qm all",
    },
    Work {
        name: "`git commit` ×10, one file each",
        rounds: 5,
        before: "cd repository",
        script: "for n in 0 1 2 3 4 5 6 7 8 9; do
                     echo $n >>note; git add note
                     git -c gc.auto=0 -c user.name=b -c user.email=b@example.test commit -qm $n
                 done",
    },
    Work {
        name: "`cp -a`, Pi tree",
        rounds: 3,
        before: "mkdir out; sync",
        script: "cp -a repository/* out",
    },
    Work {
        name: "`rm -r`, Pi tree",
        rounds: 3,
        before: "mkdir out; tar -xf tree.tar -C out; sync",
        script: "rm -r out",
    },
    Work {
        name: "`mv` there and back, Pi tree",
        rounds: 3,
        before: "mkdir out; tar -xf tree.tar -C out; sync",
        script: "mv out moved; mv moved out",
    },
    Work {
        name: "`ls -lR`, Pi tree",
        rounds: 9,
        before: "cd repository",
        script: "ls -lR >/dev/null",
    },
    Work {
        name: "`grep -r`, Pi tree",
        rounds: 9,
        before: "cd repository",
        script: "grep -rc needle -- * >/dev/null",
    },
    Work {
        name: "1,000 short programs",
        rounds: 5,
        before: "true",
        script: "for _ in $(seq 1000); do /bin/true >/dev/null; done",
    },
];

const FILL_WORKSPACE: &str = r#"cd workspace
rm -rf repository crates switching npm npm-cache program
tar -C ../tree -cf tree.tar .
cp -r ../tree/node_modules repository
(
    cd repository
    git init -q
    git add .
    git -c gc.auto=0 -c user.name=b -c user.email=b@example.test commit -qm all
)
git clone -q repository switching
(
    cd switching
    git branch full
    git switch -q --orphan empty
    git -c user.name=b -c user.email=b@example.test commit -q --allow-empty -m empty
)
mkdir npm
cp ../npm/package*.json npm
cp -r ../npm-cache ../program .
mkdir crates
cd crates
printf '[workspace]\nresolver = "3"\nmembers = ["c*"]\n' > Cargo.toml
for n in 1 2 3 4 5 6 7 8; do cargo new -q --vcs none c$n; done"#;

/// Seconds that `work` takes in `shell`, which must start in the workspace.
fn timed(mut shell: Command, work: &Work) -> f64 {
    let Work { before, script, .. } = work;
    // The folder `out` goes at once, since a later agent could not remove a repository in it.
    let script = format!(
        "({before}; start=$(date +%s%N); {script}; echo $(($(date +%s%N) - start))); rm -rf out"
    );
    let printed = shell.args(["-ec", &script]).run().ok();
    let nanoseconds: f64 = printed.trim().parse().unwrap();
    nanoseconds / 1e9
}

fn unconfined_shell(bench: &Bench) -> Command {
    let mut shell = bench.command("sh");
    shell.current_dir(bench.path("workspace"));
    shell
}

fn compare_with_unconfined(bench: &mut Bench, work: &Work, options: &[&str]) {
    for mode in MODES {
        let options = [&[mode], options].concat().join(" ");
        let confined = |bench: &Bench| {
            timed(
                bench.launcher(&format!("exec tiny --isolation {options} -- sh")),
                work,
            )
        };
        bench.compare(
            work.rounds,
            (&format!("{}, `{options}`", work.name), &confined),
            ("unconfined", &|bench| timed(unconfined_shell(bench), work)),
        );
    }
}

pub fn measure(bench: &mut Bench) {
    bench.sh(FILL_WORKSPACE);
    for work in &[GIT_STATUS, CARGO_BUILD, REAL_BUILD, NPM_CI, CHECKOUT, UNTAR] {
        compare_with_unconfined(bench, work, &[]);
    }
    compare_with_unconfined(bench, &UNTAR, &["--unguarded"]);

    bench.sh("cc -O2 -pthread -o floor $REPOSITORY/tests/benches/floor.c");
    measure_floor(bench, &GIT_STATUS, "read", "repository");
    measure_floor(bench, &CHECKOUT, "create", "switching");
    bench.sh("rm -rf workspace/*");
}

/// What the kernel charges for `work` before any rule is applied. `folder` is where the work is done.
fn measure_floor(bench: &mut Bench, work: &Work, kind: &str, folder: &str) {
    let under_floor = |bench: &Bench| {
        let mut floor = bench.command(bench.path("floor"));
        floor.current_dir(bench.path("workspace").join(folder));
        floor.args([kind, "env", "--chdir=..", "sh"]);
        timed(floor, work)
    };
    bench.compare(
        work.rounds,
        (&format!("{}, the kernel's floor", work.name), &under_floor),
        ("unconfined", &|bench| timed(unconfined_shell(bench), work)),
    );
}

pub fn chores(bench: &mut Bench) {
    bench.sh(FILL_WORKSPACE);
    for work in &CHORES {
        compare_with_unconfined(bench, work, &[]);
    }
    bench.sh("rm -rf workspace/*");
}
