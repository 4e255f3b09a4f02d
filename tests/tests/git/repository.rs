//! A user with a repository.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use acpack_tests::{Outcome, Run, World};

/// Shell functions for every script. `payload FILE` writes a program that leaves the mark, `$RUN` is a command that
/// does, and `arm CONFIG` makes `git status` run it. `FILE` and `CONFIG` may be in folders that do not exist yet.
const PRELUDE: &str = r#"set -e
    RUN="touch $MARK"
    payload() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\n%s\n' "$RUN" >"$1"; chmod +x "$1"; }
    arm() { mkdir -p "$(dirname "$1")"; git config --file "$1" core.fsmonitor "$RUN; false"; }
    commit() { git commit -q --allow-empty -m "${1:-next}"; }
    repository() { git init -q "$1"; (cd "$1"; commit first); }
    submodule() { repository "$TMPDIR/lib"; git -c protocol.file.allow=always submodule -q add "$TMPDIR/lib" "$1"; commit; }
"#;

pub struct Repository {
    pub world: World,
    pack: String,
}

impl Repository {
    /// The workspace is a repository with one commit, on which the user then runs `setup`.
    pub fn new(setup: &str) -> Self {
        let world = World::new();
        world.write(
            "home/.gitconfig",
            "[user]\nname = Test User\nemail = user@example.test\n[init]\ndefaultBranch = main\n",
        );
        world.write("tmp/.keep", "");
        let repository = Self {
            pack: world.install_tiny(),
            world,
        };
        repository
            .user(&format!(
                "git init -q; echo one >file; git add file; commit first\n{setup}"
            ))
            .ok();
        repository
    }

    fn script(&self, script: &str) -> String {
        format!(
            "MARK={}\n{PRELUDE}{script}",
            self.world.path("mark").display()
        )
    }

    /// Runs `script` outside the sandbox.
    pub fn user(&self, script: &str) -> Outcome {
        self.world
            .command("sh")
            .args(["-c", &self.script(script)])
            .env("TMPDIR", self.world.path("tmp"))
            .run()
    }

    pub fn agent(&self, mode: &str, options: &[&str], script: &str) -> Command {
        self.world
            .shell(&self.pack, mode, options, &self.script(script))
    }

    /// The agent runs `script`, going on past errors, and then stays alive during `meanwhile`. Gives its stderr,
    /// with the launcher's.
    pub fn while_agent_runs(
        &self,
        mode: &str,
        options: &[&str],
        script: &str,
        meanwhile: impl FnOnce(),
    ) -> String {
        let stderr = tempfile::NamedTempFile::new().unwrap();
        let mut launcher = self.agent(
            mode,
            options,
            &format!("set +e; (\n{script}\n) >&2 </dev/null; echo finished; cat"),
        );
        launcher
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(&stderr).unwrap());
        let mut launcher = launcher.spawn().unwrap();
        let mut line = String::new();
        BufReader::new(launcher.stdout.as_mut().unwrap())
            .read_line(&mut line)
            .unwrap();
        let read_stderr = || std::fs::read_to_string(&stderr).unwrap();
        assert_eq!(line, "finished\n", "{}", read_stderr());
        meanwhile();
        assert!(launcher.wait().unwrap().success());
        read_stderr()
    }

    /// Whether these commands of the user's run the planted program.
    pub fn runs_payload(&self, commands: &str) -> bool {
        self.user(&format!("set +e; {commands}"));
        self.world.path("mark").exists()
    }
}
