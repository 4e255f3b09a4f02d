//! What the agent's process executes.

use std::{ffi::OsString, net::SocketAddr};

use acpack_format::Profile;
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
            Program::Agent => agents_argv(policy, profile),
            Program::Command(command) => command.clone(),
        };
        let mut environment = Vec::new();
        if let Some(terminal_type) = wiring.terminal_type() {
            environment.push(("TERM".to_owned(), terminal_type));
        }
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
        Self { argv, environment }
    }
}

fn agents_argv(policy: &SandboxPolicy, profile: &Profile) -> Vec<OsString> {
    let mut argv = vec![policy.layout.snapshot.join(&profile.command).into()];
    for argument in &profile.args {
        argv.push(argument.expand(policy.layout.folders(&policy.workspace)));
    }
    argv
}
