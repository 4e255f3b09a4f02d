//! Ordinary work in the sandbox, timed from inside so that the launch is left out.

use std::process::Command;

use acpack_tests::{MODES, Run};

use crate::bench::Bench;

/// What is timed: its name, how many rounds, what comes before it, and the work itself.
const WORK: [(&str, usize, &str, &str); 3] = [
    (
        "`git status` ×10",
        31,
        "cd repository; git status -s",
        "for _ in 0 1 2 3 4 5 6 7 8 9; do git status -s; done",
    ),
    (
        "`cargo build`",
        9,
        "cd crates; rm -rf target",
        "cargo build -q --offline",
    ),
    (
        "`tar -x`, Pi tree",
        9,
        "rm -rf out; mkdir out; sync",
        "tar -xf tree.tar -C out",
    ),
];

fn timed(mut shell: Command, before: &str, work: &str) -> f64 {
    let script = format!("{before}; start=$(date +%s%N); {work}; echo $(($(date +%s%N) - start))");
    shell
        .args(["-ec", &script])
        .run()
        .ok()
        .trim()
        .parse::<f64>()
        .unwrap()
        / 1e9
}

fn unconfined(bench: &Bench, before: &str, work: &str) -> f64 {
    timed(
        bench.command("sh"),
        &format!("cd workspace; {before}"),
        work,
    )
}

pub fn measure(bench: &mut Bench) {
    bench.sh(r#"cd workspace; rm -rf repository crates; tar -C ../tree -cf tree.tar .
        cp -r ../tree/node_modules repository
        (cd repository; git init -q; git add .; git -c gc.auto=0 -c user.name=b -c user.email=b@example.test commit -qm all)
        mkdir crates; cd crates; printf '[workspace]\nresolver = "3"\nmembers = ["c*"]\n' > Cargo.toml
        for n in 1 2 3 4 5 6 7 8; do cargo new -q --vcs none c$n; done"#);
    for ((name, rounds, before, work), mode) in WORK
        .into_iter()
        .flat_map(|work| MODES.map(|mode| (work, mode)))
    {
        let confined = |bench: &Bench| {
            timed(
                bench.launcher(&format!("exec tiny --isolation {mode} -- sh")),
                before,
                work,
            )
        };
        bench.compare(
            rounds,
            (&format!("{name}, `{mode}`"), &confined),
            ("unconfined", &|bench| unconfined(bench, before, work)),
        );
    }

    // What the kernel charges for having any filter at all. This one is the single instruction "allow".
    bench.sh(r"printf '\6\0\0\0\0\0\377\177' > allow.bpf");
    let (name, rounds, before, work) = WORK[0];
    let filtered = |bench: &Bench| {
        let mut shell = bench.command("sh");
        shell.args([
            "-c",
            r#"exec bwrap --dev-bind / / --seccomp 3 sh "$@" 3< allow.bpf"#,
            "sh",
        ]);
        timed(shell, &format!("cd workspace; {before}"), work)
    };
    bench.compare(
        rounds,
        (&format!("{name}, an empty seccomp filter"), &filtered),
        ("unconfined", &|bench| unconfined(bench, before, work)),
    );
    bench.sh("rm -rf workspace/*");
}
