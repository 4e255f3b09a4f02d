//! The root of `namespaces` mode: an empty folder with the policy's grants mounted at their own paths.

use std::{
    ffi::CStr,
    fmt::Display,
    fs::{self, File},
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::fs::symlink,
    },
    path::{Path, PathBuf},
};

use libc::{AT_RECURSIVE, MOUNT_ATTR_NOSUID, MOUNT_ATTR_RDONLY};
use rustix::{
    fs::{CWD, FileType, StatVfsMountFlags, fstat, statvfs},
    mount::{
        MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags, mount,
        mount_bind, mount_change, move_mount, open_tree, unmount,
    },
    process::{chdir, pivot_root},
};

use super::planned::open_planned;
use crate::{
    policy::{Access, Origin, SandboxPolicy, Snapshot},
    sys::linux::restrict_mount,
};

/// Mounted whole and read-only, in place of the many grants beneath them. Landlock picks out those grants.
const CARRIERS: [&str; 3] = ["/etc", "/sys", "/usr"];
/// Made anew, so that they show only the agent's processes and terminals.
const FRESH: [&str; 3] = ["/proc", "/dev/ptmx", "/dev/pts"];
/// These list the user's kernel keys, which no namespace separates from the agent.
const HIDDEN: [&str; 2] = ["/proc/keys", "/proc/key-users"];

/// Each link, and what it points to.
const LINKS: [(&str, &str); 5] = [
    ("/dev/ptmx", "pts/ptmx"),
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
];

/// A file or folder of the host that the new root shows at the same path.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Source {
    path: PathBuf,
    access: Access,
}

/// A copy of a source's mounts that is not yet attached anywhere.
struct DetachedTree {
    handle: OwnedFd,
    path: PathBuf,
}

/// Gives the only writable handle on the snapshot: inside, it is mounted read-only.
pub fn enter_new_root(policy: &SandboxPolicy) -> io::Result<OwnedFd> {
    let layout = &policy.layout;
    // Nothing mounted here may reach the host, and nothing that the host mounts later may arrive writable.
    mount_change(
        "/",
        MountPropagationFlags::PRIVATE | MountPropagationFlags::REC,
    )
    .map_err(during("making the mounts private"))?;

    if layout.snapshot_kind() == Snapshot::Private {
        // Huge pages make the large files much quicker to write and to map. A kernel may be built without them.
        mount_new("tmpfs", &layout.snapshot, c"mode=700,huge=within_size")
            .or_else(|_| mount_new("tmpfs", &layout.snapshot, c"mode=700"))?;
    }
    // The handle gets a mount of its own, because the original goes with the old root, and each open on a mount that
    // has gone takes a global lock.
    let snapshot = copy_tree(layout.snapshot_grant(), Access::Write)?;

    // Each tree is copied before the new root covers the launch's folder, where some of them are.
    let mut trees = Vec::new();
    for Source { path, access } in sources(policy) {
        let handle = copy_tree(&path, access)?;
        trees.push(DetachedTree { handle, path });
    }
    mount_new("tmpfs", &layout.scratch, c"mode=755")?;
    chdir(&layout.scratch)?;

    for folder in &policy.private_mounts {
        mount_inside("tmpfs", folder, c"mode=1777")?;
    }
    let passages = policy.passages();
    for folder in &passages {
        mount_inside("tmpfs", folder, c"mode=755")?;
    }
    for tree in &trees {
        attach(tree).map_err(during(format_args!("mounting {}", tree.path.display())))?;
    }
    mount_proc()?;
    mount_inside("devpts", "/dev/pts".as_ref(), c"ptmxmode=666,mode=600")?;
    for file in HIDDEN {
        hide(file.as_ref())?;
    }
    // Programs look for these folders before they open anything in them, which is when the supervisor steps in.
    fs::create_dir_all("tmp")?;
    fs::create_dir_all("dev/shm")?;
    for (link, target) in LINKS {
        make_link(inside(link.as_ref()), target.as_ref())?;
    }
    for (link, target) in &policy.links {
        // One in a granted folder is there already, and another launch's agent could be changing that folder.
        if !trees.iter().any(|tree| link.starts_with(&tree.path)) {
            make_link(inside(link), target)?;
        }
    }
    let passages = passages.iter().map(|folder| inside(folder));
    for folder in passages.chain([".", "proc"].map(Path::new)) {
        restrict_mount(File::open(folder)?.as_fd(), MOUNT_ATTR_RDONLY, 0)?;
    }

    // This stacks the old root on the new one, from where it can be taken off with no folder to hold it.
    pivot_root(".", ".").map_err(during("entering it"))?;
    unmount(".", UnmountFlags::DETACH).map_err(during("taking off the old one"))?;
    Ok(snapshot)
}

/// What to bring from the host, with each folder before those beneath it.
fn sources(policy: &SandboxPolicy) -> Vec<Source> {
    let mut sources = vec![Source {
        path: policy.layout.handed_in.clone(),
        access: Access::Write,
    }];
    for grant in &policy.grants {
        if FRESH.iter().any(|fresh| grant.path.starts_with(fresh)) {
            continue;
        }
        let may_be_carried = grant.access == Access::Read && grant.origin != Origin::Snapshot;
        let carrier = CARRIERS
            .iter()
            .find(|carrier| grant.path.starts_with(carrier));
        let path = match carrier {
            Some(carrier) if may_be_carried => PathBuf::from(carrier),
            _ => grant.path.clone(),
        };
        sources.push(Source {
            path,
            access: grant.access,
        });
    }
    for socket in &policy.services.sockets {
        if !sources
            .iter()
            .any(|source| socket.starts_with(&source.path))
        {
            sources.push(Source {
                path: socket.clone(),
                access: Access::Read,
            });
        }
    }
    sources.sort();
    sources.dedup();
    sources
}

fn copy_tree(path: &Path, access: Access) -> io::Result<OwnedFd> {
    let whole = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::AT_RECURSIVE;
    let tree = open_tree(
        open_planned(path)?,
        "",
        whole | OpenTreeFlags::AT_EMPTY_PATH | OpenTreeFlags::OPEN_TREE_CLOEXEC,
    )
    .map_err(during(format_args!(
        "copying the mount of {}",
        path.display()
    )))?;
    // A device on a read-only mount can still be written; its mode and times cannot.
    let read_only = if access == Access::Write {
        0
    } else {
        MOUNT_ATTR_RDONLY
    };
    restrict_mount(tree.as_fd(), MOUNT_ATTR_NOSUID | read_only, AT_RECURSIVE).map_err(during(
        format_args!("restricting the mount of {}", path.display()),
    ))?;
    Ok(tree)
}

fn attach(tree: &DetachedTree) -> io::Result<()> {
    let mount_point = inside(&tree.path);
    if FileType::from_raw_mode(fstat(&tree.handle)?.st_mode).is_dir() {
        fs::create_dir_all(mount_point)?;
    } else if !mount_point.exists() {
        create_parent(mount_point)?;
        File::create_new(mount_point)?;
    }
    move_mount(
        &tree.handle,
        "",
        CWD,
        mount_point,
        MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH,
    )?;
    Ok(())
}

/// Makes a file of the new root read as empty, if this kernel has the file at all.
fn hide(file: &Path) -> io::Result<()> {
    if inside(file).try_exists()? {
        // The new root's /dev/null is a read-only mount, and so is this copy. The host's would let root change its mode.
        mount_bind("dev/null", inside(file))?;
    }
    Ok(())
}

fn mount_proc() -> io::Result<()> {
    let mounted = mount_inside("proc", "/proc".as_ref(), c"");
    // A host that shows only the processes, as systemd's ProcSubset=pid does, may allow no /proc that shows more.
    if mounted.is_err() && !Path::new("/proc/version").exists() {
        return mount_inside("proc", "/proc".as_ref(), c"subset=pid");
    }
    mounted
}

/// Mounts a new file system at an absolute path of the new root.
fn mount_inside(kind: &str, path: &Path, options: &CStr) -> io::Result<()> {
    fs::create_dir_all(inside(path))?;
    mount_new(kind, inside(path), options)
}

fn mount_new(kind: &str, path: &Path, options: &CStr) -> io::Result<()> {
    let mut flags = MountFlags::NOSUID | MountFlags::NOATIME;
    flags.set(MountFlags::NODEV, kind != "devpts");
    if kind == "proc" {
        // The kernel allows a new /proc only with the access times of the old.
        flags = flags.difference(MountFlags::NOATIME) | access_times("/proc")? | MountFlags::NOEXEC;
    }
    mount(kind, path, kind, flags, options).map_err(during(format_args!("mounting {kind}")))
}

/// The flags that give a new mount the same rule for access times as the one at `path`.
fn access_times(path: &str) -> io::Result<MountFlags> {
    let present = statvfs(path)?.f_flag;
    let mut flags = if present.contains(StatVfsMountFlags::NOATIME) {
        MountFlags::NOATIME
    } else if present.contains(StatVfsMountFlags::RELATIME) {
        MountFlags::RELATIME
    } else {
        MountFlags::STRICTATIME
    };
    flags.set(
        MountFlags::NODIRATIME,
        present.contains(StatVfsMountFlags::NODIRATIME),
    );
    Ok(flags)
}

/// Adds the step to an error.
fn during<E: Into<io::Error>>(step: impl Display) -> impl FnOnce(E) -> io::Error {
    move |cause| {
        let cause = cause.into();
        io::Error::new(cause.kind(), format!("{step}: {cause}"))
    }
}

/// An absolute path, from the new root while that is the working directory.
fn inside(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}

fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

fn make_link(link: &Path, target: &Path) -> io::Result<()> {
    // An agent that changed its links during planning can have put one beneath another. Until the root has changed,
    // following the first would make the second on the host.
    if link.symlink_metadata().is_ok() || link.ancestors().any(Path::is_symlink) {
        return Ok(());
    }
    create_parent(link)?;
    symlink(target, link)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_link_is_made_through_another() {
        let host = tempfile::tempdir().unwrap();
        let root = tempfile::tempdir().unwrap();
        let first = root.path().canonicalize().unwrap().join("bin/first");
        make_link(&first, host.path()).unwrap();
        make_link(&first.join("second"), "planted".as_ref()).unwrap();
        assert!(first.is_symlink());
        assert_eq!(fs::read_dir(host.path()).unwrap().count(), 0);
    }
}
