//! What the agent's process executes.

use std::{ffi::OsString, net::SocketAddr};

use acpack_format::{PackPath, Profile, template::Template};
use serde::{Deserialize, Serialize};

use super::stdio::Wiring;
use crate::policy::{Program, SandboxPolicy, network::proxy_environment};

/// glibc then resolves over TCP, whose `connect` the supervisor sees, and adds no domain to a name.
const RESOLVER_VARIABLES: [(&str, &str); 2] = [("RES_OPTIONS", "use-vc"), ("LOCALDOMAIN", ".")];

#[derive(Serialize, Deserialize)]
pub struct Invocation {
    pub argv: Vec<OsString>,
    /// Of two variables with one name, the later counts.
    pub environment: Vec<(String, OsString)>,
    /// Whether the launch stops when the program stops itself, as a job of the user's shell would.
    pub is_job: bool,
}

impl Invocation {
    pub fn new(
        program: &Program,
        policy: &SandboxPolicy,
        profile: &Profile,
        proxy: SocketAddr,
        wiring: Wiring,
    ) -> Self {
        let argv = match program {
            Program::Agent => packs_argv(policy, &profile.command, &profile.args),
            Program::Terminal(arguments) => {
                let terminal = profile.terminal.as_ref().expect("it was checked");
                let mut argv = packs_argv(policy, &terminal.command, &terminal.args);
                argv.extend_from_slice(arguments);
                argv
            }
            Program::Command(command) => command.clone(),
        };
        let mut environment = wiring.terminal_variables();
        if policy.mode.landlock_abi().is_some() {
            for (name, value) in RESOLVER_VARIABLES {
                environment.push((name.to_owned(), value.into()));
            }
        }
        for (name, value) in &policy.environment {
            environment.push((name.clone(), value.into()));
        }
        for (name, value) in proxy_environment(proxy, &policy.layout.trust) {
            environment.push((name.to_owned(), value));
        }
        let is_job = matches!(program, Program::Terminal(_)) && wiring == Wiring::Terminal;
        Self {
            argv,
            environment,
            is_job,
        }
    }
}

fn packs_argv(policy: &SandboxPolicy, command: &PackPath, args: &[Template]) -> Vec<OsString> {
    let mut argv = vec![policy.layout.snapshot.join(command).into()];
    for argument in args {
        argv.push(argument.expand(policy.layout.folders(&policy.workspace)));
    }
    argv
}
