//! A checkout of a small project, and the sandboxes that its job must work in.

use std::{
    panic::{self, AssertUnwindSafe},
    process::Command,
    time::Instant,
};

use acpack_tests::Run;

use crate::machine::{FIXTURES, HOME, Machine, as_user, user_command};

#[derive(Clone, Copy)]
struct Sandbox {
    mode: &'static str,
    landlock_abi: &'static str,
}

const SANDBOXES: [Sandbox; 4] = [
    Sandbox {
        mode: "namespaces",
        landlock_abi: "2",
    },
    Sandbox {
        mode: "namespaces",
        landlock_abi: "6",
    },
    Sandbox {
        mode: "landlock",
        landlock_abi: "2",
    },
    Sandbox {
        mode: "landlock",
        landlock_abi: "6",
    },
];

/// The time after which a job counts as hung.
const SECONDS_ALLOWED: &str = "240";

pub struct Project<'a> {
    /// A name that differs from one run of the job to the next.
    pub name: String,
    machine: &'a Machine,
    sandbox: Option<Sandbox>,
}

/// Runs `job` unconfined and then in each sandbox, each time in a new git repository that holds
/// `files/projects/TEMPLATE`. A failure in one sandbox does not keep the others from being tried.
pub fn in_each_sandbox(machine: &Machine, template: &str, job: impl Fn(&Project)) {
    job(&Project::check_out(machine, template, None));

    let mut failed = Vec::new();
    for sandbox in SANDBOXES {
        let project = Project::check_out(machine, template, Some(sandbox));
        let started = Instant::now();
        let result = panic::catch_unwind(AssertUnwindSafe(|| job(&project)));
        let verdict = if result.is_ok() { "passed" } else { "FAILED" };
        println!("{}: {verdict} in {:.1?}", project.name, started.elapsed());
        if result.is_err() {
            failed.push(project.name);
        }
    }
    assert!(failed.is_empty(), "the job failed in {failed:?}");
}

impl<'a> Project<'a> {
    fn check_out(machine: &'a Machine, template: &str, sandbox: Option<Sandbox>) -> Self {
        let name = match sandbox {
            Some(Sandbox { mode, landlock_abi }) => format!("{template}-{mode}-{landlock_abi}"),
            None => format!("{template}-unconfined"),
        };
        as_user(&format!(
            "mkdir -p src
             cp -r {FIXTURES}/files/projects/{template} src/{name}
             cd src/{name}
             git init --quiet
             git add .
             git commit --quiet --message Begin"
        ));
        Self {
            name,
            machine,
            sandbox,
        }
    }

    /// Runs `script` in the project as the user does, outside any sandbox, and returns its output.
    #[track_caller]
    pub fn outside(&self, script: &str) -> String {
        as_user(&format!("cd src/{}\n{script}", self.name))
    }

    /// The command that runs `script` in the sandbox. The control ignores `options`.
    pub fn command(&self, options: &[&str], script: &str) -> Command {
        let mut command = user_command("timeout");
        command
            .args(["--kill-after=5", SECONDS_ALLOWED])
            .current_dir(format!("{HOME}/src/{}", self.name));
        if let Some(sandbox) = self.sandbox {
            command
                .arg(format!("{FIXTURES}/launcher"))
                .args(["exec", &self.machine.pack, "--isolation", sandbox.mode])
                .args(options)
                .arg("--")
                .env("ACPACK_LANDLOCK_ABI", sandbox.landlock_abi);
        }
        command.args(["sh", "-ec", script]);
        command
    }

    /// Runs `script` in the sandbox, asserts that it succeeds, and returns its output.
    #[track_caller]
    pub fn inside(&self, options: &[&str], script: &str) -> String {
        self.command(options, script).run().ok()
    }
}
