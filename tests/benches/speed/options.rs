//! What each option adds to a launch, with a small input and with a large one.

use crate::bench::{Bench, format_seconds, median, run_times};

const ROUNDS: usize = 21;

struct Feature {
    /// What is counted.
    input: &'static str,
    large: u32,
    /// Makes an input of size `$N` in an empty folder, which is the launch's home. It prints the launcher's options.
    prepare: &'static str,
}

const FEATURES: [Feature; 10] = [
    Feature {
        input: "workspace tables in the settings file",
        large: 1000,
        prepare: r#"for n in $(seq $N); do printf '[workspace."/src/%s"]\nallow-host = "h%s.test"\n' $n $n; done >s.toml
            echo --settings $PWD/s.toml"#,
    },
    Feature {
        input: "`--allow-host` names",
        large: 1000,
        prepare: "seq -f '--allow-host h%g.test' $N",
    },
    Feature {
        input: "`--allow-read` folders",
        large: 200,
        prepare: "mkdir $(seq $N); seq -f \"--allow-read $PWD/%g\" $N",
    },
    Feature {
        input: "`--protect` patterns",
        large: 200,
        prepare: "seq -f '--protect docs/**/*.v%g' $N",
    },
    Feature {
        input: "`--credential` tokens",
        large: 20,
        prepare: "for n in $(seq $N); do echo --credential TOKEN_$n=h$n.test --bind TOKEN_$n; done",
    },
    Feature {
        input: "global git hooks",
        large: 200,
        prepare: "mkdir hooks; for n in $(seq $N); do seq 1000 >hooks/$n; done
            git config --file .gitconfig core.hooksPath $PWD/hooks",
    },
    Feature {
        input: "conditional includes in git's settings",
        large: 200,
        prepare: r#"for n in $(seq $N); do
                git config --file $n user.email $n@example.test
                git config --file .gitconfig includeIf.onbranch:b$n.path $PWD/$n
            done"#,
    },
    Feature {
        input: "files in a `--cache`",
        large: 100_000,
        prepare: r#"launcher exec tiny --workspace ../workspace --cache c$N -- \
                sh -c "cd \$XDG_CACHE_HOME; seq $N | xargs touch"
            echo --cache c$N"#,
    },
    Feature {
        input: "files in a `--session` home, with all four limits",
        large: 100_000,
        prepare: r#"launcher exec tiny --workspace ../workspace --session s$N -- sh -c "cd; seq $N | xargs touch"
            echo --session s$N --max-memory 1G --max-processes 100 --max-scratch 1G --timeout 60"#,
    },
    Feature {
        input: "other kept sessions",
        large: 1000,
        prepare: "for n in $(seq $N); do launcher exec tiny --workspace ../workspace --session o$n -- true; done
            echo --session o1",
    },
];

pub fn measure(bench: &mut Bench) {
    let mut table =
        "| A launch and exit, with | None | One | Many | How many |\n|---|--:|--:|--:|--:|"
            .to_owned();
    for Feature {
        input,
        large,
        prepare,
    } in FEATURES
    {
        let none = seconds_with(bench, "", 0);
        let one = seconds_with(bench, prepare, 1);
        let many = seconds_with(bench, prepare, large);
        table += &format!("\n| {input} | {none} | {one} | {many} | {large} |");
    }
    bench.notes.push(table);
    bench.sh("rm -rf home state");
}

fn seconds_with(bench: &Bench, prepare: &str, size: u32) -> String {
    let options = bench.sh(&format!(
        "rm -rf home; mkdir home; cd home; N={size}\n{prepare}\nsync"
    ));
    let launch = |_| {
        let mut launcher = bench.launcher(&format!("exec tiny {options} -- echo"));
        launcher.env("HOME", bench.path("home"));
        for number in 1..=size.min(20) {
            launcher.env(format!("TOKEN_{number}"), format!("{number:032}"));
        }
        let times = run_times(&mut launcher);
        times.to_first_output + times.to_exit
    };
    format_seconds(median((0..ROUNDS).map(launch).collect()))
}
