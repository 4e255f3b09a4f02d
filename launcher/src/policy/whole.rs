//! The whole policy of a launch, its public form, and its digest.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use acpack_format::{Digest, profile::Variable};
use serde::Serialize;
use serde_json::Value;

use super::{
    grant::Grant, host_services::HostServices, limits::Limits, mode::Mode, network::Rules,
    sandbox::SandboxPolicy, snapshot::Snapshot, standing::Instructions,
};

#[derive(Debug, Clone)]
pub struct Policy {
    pub sandbox: SandboxPolicy,
    pub network: Rules,
    /// The names of the bound credentials.
    pub credentials: Vec<Variable>,
}

/// The policy as `--explain --json` prints it.
#[derive(Serialize)]
struct PublicForm<'a> {
    #[serde(flatten)]
    mode: Mode,
    workspace: &'a Path,
    read_only: bool,
    snapshot: Snapshot,
    grants: &'a [Grant],
    links: &'a BTreeMap<PathBuf, PathBuf>,
    private_mounts: &'a [PathBuf],
    guarded: &'a [PathBuf],
    protect: &'a [String],
    git_files: &'a [PathBuf],
    unguarded: bool,
    limits: &'a Limits,
    network: &'a Rules,
    #[serde(skip_serializing_if = "HostServices::is_empty")]
    services: &'a HostServices,
    credentials: &'a [Variable],
    environment: &'a BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<&'a Instructions>,
}

impl Policy {
    pub fn public_json(&self) -> String {
        let sandbox = &self.sandbox;
        let form = PublicForm {
            mode: sandbox.mode,
            workspace: &sandbox.workspace,
            read_only: sandbox.read_only,
            snapshot: sandbox.layout.snapshot_kind(),
            grants: &sandbox.grants,
            links: &sandbox.links,
            private_mounts: &sandbox.private_mounts,
            guarded: &sandbox.guarded,
            protect: &sandbox.protection.patterns,
            git_files: &sandbox.protection.git_files,
            unguarded: sandbox.protection.unguarded,
            limits: &sandbox.limits,
            network: &self.network,
            services: &sandbox.services,
            credentials: &self.credentials,
            environment: &sandbox.environment,
            instructions: sandbox.instructions.as_ref(),
        };
        let mut json = serde_json::to_string(&form).expect("planning admits only UTF-8 paths");
        for (folder, name) in sandbox.layout.random_folders() {
            let quoted = Value::from(folder.to_string_lossy()).to_string();
            json = json.replace(quoted.trim_matches('"'), name);
        }
        json
    }

    pub fn digest(&self) -> Digest {
        Digest::of(self.public_json().as_bytes())
    }
}
