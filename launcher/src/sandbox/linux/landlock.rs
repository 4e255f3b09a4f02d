//! The policy's grants as Landlock rules.
//!
//! The supervisor enters one domain and the agent a second, inside it. So the supervisor can look into the agent but
//! not the reverse, and whatever it does for the agent is held to nearly the same rules.

use std::{
    error::Error,
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::{Path, PathBuf},
};

use landlock::{
    ABI, Access as _, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope,
};
use rustix::fs::{FileType, fstat};

use super::{planned::open_planned, shm_links};
use crate::policy::{Access, Mode, SandboxPolicy};

pub struct Domains {
    pub supervisor: RulesetCreated,
    pub agent: RulesetCreated,
}

/// Access to a file, or to everything beneath a folder.
#[derive(Clone, Copy)]
struct PathRule<'a> {
    handle: BorrowedFd<'a>,
    is_folder: bool,
    access: Access,
}

/// A path of the policy, held open while the rules are built.
struct OpenPath {
    path: PathBuf,
    handle: OwnedFd,
    is_folder: bool,
    access: Access,
}

impl OpenPath {
    fn new(path: &Path, access: Access) -> io::Result<Self> {
        let handle = open_planned(path)?;
        Ok(Self {
            path: path.to_owned(),
            is_folder: FileType::from_raw_mode(fstat(&handle)?.st_mode).is_dir(),
            handle,
            access,
        })
    }

    /// The agent can only read a guarded folder. The supervisor makes each change there for it.
    fn agents_rule(&self, policy: &SandboxPolicy) -> PathRule<'_> {
        let mut rule = self.rule();
        if policy.guarded.contains(&self.path) {
            rule.access = Access::Read;
        }
        rule
    }

    fn rule(&self) -> PathRule<'_> {
        PathRule {
            handle: self.handle.as_fd(),
            is_folder: self.is_folder,
            access: self.access,
        }
    }
}

/// `terminal` is the agent's own, if it starts with one.
pub fn domains(
    policy: &SandboxPolicy,
    abi: i32,
    terminal: Option<BorrowedFd>,
) -> Result<Domains, Box<dyn Error>> {
    let abi = ABI::from(abi);
    let mut shared = Vec::new();
    for grant in &policy.grants {
        // In a new root, /dev/ptmx is a link to that of its own devpts.
        let is_ptmx = grant.access == Access::Device && grant.path.ends_with("ptmx");
        let path = if is_ptmx {
            std::fs::canonicalize("/dev/ptmx")?
        } else {
            grant.path.clone()
        };
        shared.push(OpenPath::new(&path, grant.access)?);
    }
    for folder in &policy.private_mounts {
        shared.push(OpenPath::new(folder, Access::Write)?);
    }
    let terminals = match OpenPath::new("/dev/pts".as_ref(), Access::Device) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
        opened => Some(opened?),
    };
    let handed_in = OpenPath::new(&policy.layout.handed_in, Access::Write)?;

    let mut for_agent: Vec<PathRule> = shared.iter().map(|path| path.agents_rule(policy)).collect();
    let mut for_supervisor: Vec<PathRule> = shared.iter().map(OpenPath::rule).collect();
    for_supervisor.push(handed_in.rule());
    if let Some(terminals) = &terminals {
        for_supervisor.push(terminals.rule());
    }
    // A new root has a devpts of its own. The host's also holds the user's terminals.
    let agent_terminals = match policy.mode {
        Mode::Namespaces { .. } => terminals.as_ref().map(OpenPath::rule),
        _ => terminal.map(|handle| PathRule {
            handle,
            is_folder: false,
            access: Access::Device,
        }),
    };
    if let Some(rule) = agent_terminals {
        for_agent.push(rule);
    }
    // The supervisor makes every connection, so the agent itself needs none.
    let mut connections = AccessNet::from_all(abi) & !(AccessNet::BindTcp | AccessNet::BindUdp);
    if policy.mode.has_namespaces() {
        // In a network namespace, a datagram can reach only the agent's own sockets.
        connections.remove(AccessNet::ConnectSendUdp);
    }
    let mut supervisor = ruleset(abi, BitFlags::EMPTY, &for_supervisor)?;
    if policy.lends_shared_memory()
        && let Ok(shared) = open_planned(shm_links::SHARED.as_ref())
    {
        let links = AccessFs::MakeSym | AccessFs::RemoveFile;
        supervisor = supervisor.add_rule(PathBeneath::new(shared, links))?;
    }
    Ok(Domains {
        supervisor: allow_sockets(supervisor, abi, policy)?,
        agent: ruleset(abi, connections, &for_agent)?,
    })
}

/// Lets the supervisor connect to the sockets of `--allow-socket`, at the ABIs that govern that.
fn allow_sockets(
    mut ruleset: RulesetCreated,
    abi: ABI,
    policy: &SandboxPolicy,
) -> Result<RulesetCreated, Box<dyn Error>> {
    for path in &policy.services.sockets {
        let socket = open_planned(path)?;
        if !FileType::from_raw_mode(fstat(&socket)?.st_mode).is_socket() {
            return Err(format!("{} is no longer a socket", path.display()).into());
        }
        if AccessFs::from_all(abi).contains(AccessFs::ResolveUnix) {
            ruleset = ruleset.add_rule(PathBeneath::new(socket, AccessFs::ResolveUnix))?;
        }
    }
    Ok(ruleset)
}

fn ruleset(
    abi: ABI,
    denied: BitFlags<AccessNet>,
    rules: &[PathRule],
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
    for rule in rules {
        let possible = if rule.is_folder {
            AccessFs::from_all(abi)
        } else {
            AccessFs::from_file(abi)
        };
        ruleset = ruleset.add_rule(PathBeneath::new(
            rule.handle,
            rights(rule.access) & possible,
        ))?;
    }
    Ok(ruleset)
}

fn rights(access: Access) -> BitFlags<AccessFs> {
    use AccessFs::{
        Execute, IoctlDev, MakeBlock, MakeChar, ReadDir, ReadFile, ResolveUnix, Truncate, WriteFile,
    };
    match access {
        Access::Read => ReadFile | ReadDir | Execute,
        Access::Device => ReadFile | WriteFile | Truncate | IoctlDev,
        // No device nodes, and no socket that a process outside has put in the agent's folders.
        Access::Write => BitFlags::all() & !(MakeChar | MakeBlock | ResolveUnix),
    }
}
