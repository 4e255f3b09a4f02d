//! The supervisor's first steps: into the namespaces, if the mode has them, and out of its privileges.

use std::{
    fs::{self, File},
    io,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::net::UnixDatagram,
    },
};

use rustix::{
    process::{DumpableBehavior, Gid, Uid, getegid, geteuid, set_dumpable_behavior},
    thread::{CapabilitySet, UnshareFlags},
};

use super::{
    mounts,
    privileges::{drop_capabilities_except, forbid_core_dumps},
    processes::adopt_orphans,
};
use crate::{
    host,
    policy::{Mode, SandboxPolicy},
    refusal::{Code, OrRefuse, Refusal},
    sys,
};

const NAMESPACES: UnshareFlags = UnshareFlags::NEWUSER
    .union(UnshareFlags::NEWNS)
    .union(UnshareFlags::NEWPID)
    .union(UnshareFlags::NEWIPC)
    .union(UnshareFlags::NEWNET);

/// Runs `body` in the supervisor's process, with the outcome of giving it the mode's namespaces.
pub fn fork_supervisor(
    mode: Mode,
    keep: &[BorrowedFd],
    body: impl FnOnce(Result<(), Refusal>),
) -> Result<(), Refusal> {
    if !mode.has_namespaces() {
        sys::fork(keep, || body(Ok(()))).or_refuse(Code::Internal, "start the supervisor")?;
        return Ok(());
    }
    // Inside the new user namespace, the ids are unknown until they are mapped.
    let user = geteuid();
    let group = getegid();
    let in_child = || body(prepare_namespaces(user, group));
    sys::fork_into(NAMESPACES, keep, in_child).map_err(failed("create namespaces"))?;
    Ok(())
}

/// Gives the snapshot's folder, open for admission to write in.
pub fn enclose(policy: &SandboxPolicy) -> Result<OwnedFd, Refusal> {
    adopt_orphans(c"acpack-super").or_refuse(Code::Internal, "adopt orphans")?;
    let kept = capabilities_to_keep(policy.mode);
    let snapshot = if policy.mode.has_namespaces() {
        mounts::enter_new_root(policy).map_err(failed("build the root"))?
    } else {
        File::open(policy.layout.snapshot_grant())
            .or_refuse(Code::ScratchUnusable, "open the snapshot's folder")?
            .into()
    };
    if policy.mode != Mode::None {
        drop_capabilities_except(kept)?;
    }
    Ok(snapshot)
}

/// The supervisor acts for the agent, so it may hold no capability that the agent could use through it.
///
/// At scope 2, Yama lets it read the agent's calls only with `CAP_SYS_PTRACE`. In the launch's own user namespace, that
/// reaches no process but the agent's, and no file.
fn capabilities_to_keep(mode: Mode) -> CapabilitySet {
    if mode.has_namespaces() && host::ptrace_scope() == Some(2) {
        CapabilitySet::SYS_PTRACE
    } else {
        CapabilitySet::empty()
    }
}

fn failed(step: &'static str) -> impl FnOnce(io::Error) -> Refusal {
    move |cause| {
        let reason = if cause.kind() == io::ErrorKind::PermissionDenied {
            "the host forbids this, as Docker's default seccomp profile and Ubuntu's AppArmor policy do; "
        } else {
            ""
        };
        Code::IsolationUnavailable.because(format_args!(
            "cannot {step}: {cause} ({reason}--isolation landlock needs no namespaces)"
        ))
    }
}

fn prepare_namespaces(user: Uid, group: Gid) -> Result<(), Refusal> {
    map_ids(user, group).map_err(failed("map the user through /proc"))?;
    bring_up_loopback().map_err(failed("bring up loopback"))
}

/// The agent stays the same user, so that what it writes belongs to the caller.
fn map_ids(user: Uid, group: Gid) -> io::Result<()> {
    // A process that cannot dump core does not own its files in /proc.
    set_dumpable_behavior(DumpableBehavior::Dumpable)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{0} {0} 1", user.as_raw()))?;
    fs::write("/proc/self/gid_map", format!("{0} {0} 1", group.as_raw()))?;
    forbid_core_dumps()
}

fn bring_up_loopback() -> io::Result<()> {
    // This lets the supervisor stand in for an MCP server on port 80 or 443. Where /proc/sys is read-only, it cannot.
    let _ = fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    sys::linux::bring_up_loopback(UnixDatagram::unbound()?.as_fd())
}
