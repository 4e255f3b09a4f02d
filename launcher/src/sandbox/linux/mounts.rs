//! The root of `namespaces` mode: an empty folder with the policy's grants mounted at their own paths.

use std::{
    ffi::CStr,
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
    fs::{CWD, FileType, fstat},
    mount::{
        MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags, mount,
        mount_change, move_mount, open_tree, unmount,
    },
    process::{chdir, pivot_root},
};

use super::open_planned;
use crate::{
    policy::{Access, Origin, SandboxPolicy},
    sys::linux::restrict_mount,
};

/// Mounted whole and read-only, in place of the many grants beneath them. Landlock picks out those grants.
const CARRIERS: [&str; 3] = ["/etc", "/sys", "/usr"];
/// Made anew, so that they show only the agent's processes and terminals.
const FRESH: [&str; 3] = ["/proc", "/dev/ptmx", "/dev/pts"];

const LINKS: [(&str, &str); 5] = [
    ("/dev/ptmx", "pts/ptmx"),
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
];

/// Gives the only writable handle on the snapshot: inside, it is mounted read-only.
pub fn enter_new_root(policy: &SandboxPolicy) -> io::Result<OwnedFd> {
    let layout = &policy.layout;
    // Nothing mounted here may reach the host, and nothing that the host mounts later may arrive writable.
    mount_change(
        "/",
        MountPropagationFlags::PRIVATE | MountPropagationFlags::REC,
    )?;

    // Huge pages make the large files much quicker to write and to map. A kernel may be built without them.
    mount_new("tmpfs", &layout.snapshot, c"mode=700,huge=within_size")
        .or_else(|_| mount_new("tmpfs", &layout.snapshot, c"mode=700"))?;
    // A mount of its own. This one goes with the old root, and each open on a mount that has gone takes a global lock.
    let snapshot = copy_tree(&layout.snapshot, Access::Write)?;

    // Each tree is copied before the new root covers the launch's folder, where some of them are.
    let trees = sources(policy)
        .into_iter()
        .map(|(path, access)| Ok((copy_tree(&path, access)?, path)));
    let trees = trees.collect::<io::Result<Vec<_>>>()?;
    mount_new("tmpfs", &layout.scratch, c"mode=755")?;
    chdir(&layout.scratch)?;

    for (tree, path) in &trees {
        make_mount_point(
            inside(path),
            FileType::from_raw_mode(fstat(tree)?.st_mode).is_dir(),
        )?;
        move_mount(
            tree,
            "",
            CWD,
            inside(path),
            MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH,
        )?;
    }
    let private = policy
        .private_mounts
        .iter()
        .map(|path| ("tmpfs", path.as_path(), c"mode=1777"));
    let fresh = [
        ("proc", "/proc".as_ref(), c""),
        ("devpts", "/dev/pts".as_ref(), c"ptmxmode=666,mode=600"),
    ];
    for (kind, path, options) in private.chain(fresh) {
        make_mount_point(inside(path), true)?;
        mount_new(kind, inside(path), options)?;
    }
    // Programs look for these before they open anything in them, which is when the supervisor steps in.
    ["tmp", "dev/shm"]
        .into_iter()
        .try_for_each(fs::create_dir_all)?;
    let links = policy
        .links
        .iter()
        .map(|(link, target)| (link.as_path(), target.as_path()));
    for (link, target) in LINKS
        .iter()
        .map(|(link, target)| (link.as_ref(), target.as_ref()))
        .chain(links)
    {
        make_link(inside(link), target)?;
    }
    for own in [".", "proc"] {
        restrict_mount(File::open(own)?.as_fd(), MOUNT_ATTR_RDONLY, 0)?;
    }

    // This stacks the old root on the new one, from where it can be taken off with no folder to hold it.
    pivot_root(".", ".")?;
    unmount(".", UnmountFlags::DETACH)?;
    Ok(snapshot)
}

/// What to bring from the host, with each folder before those beneath it.
fn sources(policy: &SandboxPolicy) -> Vec<(PathBuf, Access)> {
    let mut sources = vec![(policy.layout.handed_in.clone(), Access::Write)];
    for grant in policy
        .grants
        .iter()
        .filter(|grant| !FRESH.iter().any(|fresh| grant.path.starts_with(fresh)))
    {
        let carried = grant.access == Access::Read && grant.origin != Origin::Snapshot;
        let carrier = CARRIERS
            .iter()
            .find(|carrier| carried && grant.path.starts_with(carrier));
        sources.push((
            carrier.map_or_else(|| grant.path.clone(), PathBuf::from),
            grant.access,
        ));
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
    )?;
    // A device on a read-only mount can still be written; its mode and times cannot.
    let read_only = if access == Access::Write {
        0
    } else {
        MOUNT_ATTR_RDONLY
    };
    restrict_mount(tree.as_fd(), MOUNT_ATTR_NOSUID | read_only, AT_RECURSIVE)?;
    Ok(tree)
}

fn mount_new(kind: &str, path: &Path, options: &CStr) -> io::Result<()> {
    let mut flags = MountFlags::NOSUID | MountFlags::NOATIME;
    flags.set(MountFlags::NODEV, kind != "devpts");
    if kind == "proc" {
        // The kernel allows a new /proc only with the access times of the old.
        flags = flags.difference(MountFlags::NOATIME) | MountFlags::NOEXEC;
    }
    mount(kind, path, kind, flags, options)
        .map_err(|cause| io::Error::other(format!("mounting {kind}: {cause}")))
}

/// An absolute path, from the new root while that is the working directory.
fn inside(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}

fn make_mount_point(path: &Path, is_folder: bool) -> io::Result<()> {
    if is_folder {
        return fs::create_dir_all(path);
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    if path.exists() {
        Ok(())
    } else {
        File::create_new(path).map(drop)
    }
}

/// A link that lies in a mounted folder is there already.
fn make_link(link: &Path, target: &Path) -> io::Result<()> {
    if link.symlink_metadata().is_ok() {
        return Ok(());
    }
    link.parent().map_or(Ok(()), fs::create_dir_all)?;
    symlink(target, link)
}
