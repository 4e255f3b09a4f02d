//! The policy's grants as Landlock rules.
//!
//! The supervisor enters one domain and the agent a second, inside it. So the supervisor can look into the agent but
//! not the reverse, and whatever it does for the agent is held to nearly the same rules.

use std::{
    error::Error,
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
};

use landlock::{
    ABI, Access as _, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope,
};
use rustix::fs::{FileType, fstat};

use super::open_planned;
use crate::policy::{Access, SandboxPolicy};

pub struct Domains {
    pub supervisor: RulesetCreated,
    pub agent: RulesetCreated,
}

/// `terminal` is the agent's own, if it starts with one.
pub fn domains(
    policy: &SandboxPolicy,
    abi: i32,
    terminal: Option<BorrowedFd>,
) -> Result<Domains, Box<dyn Error>> {
    let abi = ABI::from(abi);
    let mut shared: Vec<(OwnedFd, Access)> = Vec::new();
    for grant in &policy.grants {
        // In a new root, /dev/ptmx is a link to that of its own devpts.
        let is_ptmx = grant.access == Access::Device && grant.path.ends_with("ptmx");
        let path = if is_ptmx {
            std::fs::canonicalize("/dev/ptmx")?
        } else {
            grant.path.clone()
        };
        shared.push((open_planned(&path)?, grant.access));
    }
    for folder in &policy.private_mounts {
        shared.push((open_planned(folder)?, Access::Write));
    }
    let terminals = match open_planned("/dev/pts".as_ref()) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
        opened => Some(opened?),
    };
    let handed_in = open_planned(&policy.layout.handed_in)?;

    let shared = shared.iter().map(|(path, access)| (path.as_fd(), *access));
    let terminals = terminals
        .as_ref()
        .map(|folder| (folder.as_fd(), Access::Device));
    let own_terminals = match policy.mode {
        crate::policy::Mode::Namespaces { .. } => terminals,
        _ => terminal.map(|terminal| (terminal, Access::Device)),
    };
    let for_supervisor = shared
        .clone()
        .chain(terminals)
        .chain([(handed_in.as_fd(), Access::Write)]);
    // The supervisor makes every connection, so the agent itself needs none.
    let connections = AccessNet::from_all(abi) & !AccessNet::BindTcp;
    Ok(Domains {
        supervisor: ruleset(abi, BitFlags::EMPTY, for_supervisor)?,
        agent: ruleset(abi, connections, shared.chain(own_terminals))?,
    })
}

fn ruleset<'a>(
    abi: ABI,
    denied: BitFlags<AccessNet>,
    rules: impl Iterator<Item = (BorrowedFd<'a>, Access)>,
) -> Result<RulesetCreated, Box<dyn Error>> {
    // The crate's default is best effort. Everything asked for here is relied on.
    let mut ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    ruleset = ruleset.handle_access(AccessFs::from_all(abi))?;
    if !denied.is_empty() {
        ruleset = ruleset.handle_access(denied)?;
    }
    if !Scope::from_all(abi).is_empty() {
        ruleset = ruleset.scope(Scope::from_all(abi))?;
    }
    let mut ruleset = ruleset.create()?;
    for (path, access) in rules {
        let is_folder = FileType::from_raw_mode(fstat(path)?.st_mode).is_dir();
        let possible = if is_folder {
            AccessFs::from_all(abi)
        } else {
            AccessFs::from_file(abi)
        };
        ruleset = ruleset.add_rule(PathBeneath::new(path, rights(access) & possible))?;
    }
    Ok(ruleset)
}

fn rights(access: Access) -> BitFlags<AccessFs> {
    use AccessFs::*;
    match access {
        Access::Read => ReadFile | ReadDir | Execute,
        Access::Device => ReadFile | WriteFile | Truncate | IoctlDev,
        // No device nodes, and no socket that a process outside has put in the agent's folders.
        Access::Write => BitFlags::all() & !(MakeChar | MakeBlock | ResolveUnix),
    }
}
