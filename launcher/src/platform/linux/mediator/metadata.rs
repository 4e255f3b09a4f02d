//! Two ways to read that Landlock does not govern: extended attributes, and watching a folder for its files' names.

use std::{
    collections::HashMap,
    io,
    os::fd::{AsFd, OwnedFd},
    path::Path,
    sync::Mutex,
};

use libc::{AT_FDCWD, IN_CLOEXEC, SYS_getxattr, SYS_inotify_init, SYS_lgetxattr, SYS_listxattr, c_int};
use rustix::{
    fs::{
        getxattr,
        inotify::{self, CreateFlags, WatchFlags},
        listxattr,
    },
    io::Errno,
    process::Pid,
};

use super::{
    super::processes::status_pid,
    Mediator,
    attributes::XATTR_SIZE_MAX,
    call::{Call, Reply, handle_path, location},
};
use crate::notice::Area;

/// The supervisor's copies of the agent's inotify instances, by the process and the descriptor that each was given to.
/// A mix-up could only add a permitted watch to another of the agent's own.
#[derive(Default)]
pub struct Watchers(Mutex<HashMap<(Pid, c_int), OwnedFd>>);

impl Mediator<'_> {
    /// Outside the grants, a file has no attributes. `ls -l` asks for them all the time, so this is not reported.
    pub(super) fn read_attributes(&self, call: &Call) -> io::Result<Reply> {
        let object = call.resolve_argument(AT_FDCWD, 0, matches!(call.number(), SYS_getxattr | SYS_listxattr))?;
        let name = matches!(call.number(), SYS_getxattr | SYS_lgetxattr).then(|| call.text(1)).transpose()?;
        let destination = if name.is_some() { 2 } else { 1 };
        let room = usize::try_from(call.argument(destination + 1)).map_or(XATTR_SIZE_MAX, |it| it.min(XATTR_SIZE_MAX));
        let (mut bytes, path) = (vec![0; room], handle_path(object.as_fd()));
        let length = match (self.policy.access(&location(object.as_fd())?), name) {
            (Some(_), Some(name)) => getxattr(path, name, &mut bytes[..])?,
            (Some(_), None) => listxattr(path, &mut bytes[..])?,
            (None, Some(_)) => return Err(Errno::NODATA.into()),
            (None, None) => 0,
        };
        // With no room, the caller asked only for the length.
        call.write(destination, &bytes[..length.min(room)])?;
        Ok(Reply::Value(length.try_into().map_err(io::Error::other)?))
    }

    pub(super) fn create_watcher(&self, call: &Call) -> io::Result<Reply> {
        let mut watchers = self.watchers.0.lock().expect("no holder panics");
        // A user may have only a few instances, so those that the agent has closed must not linger.
        watchers.retain(|(process, number), _| {
            let link = Path::new(&format!("/proc/{process}/fd/{number}")).read_link();
            link.is_ok_and(|target| target == *"anon_inode:inotify")
        });
        let flags = if call.number() == SYS_inotify_init { 0 } else { call.int(0) };
        let watcher = inotify::init(CreateFlags::from_bits_retain(flags.cast_unsigned()))?;
        let process = status_pid(call.thread, "Tgid").ok_or(Errno::SRCH)?;
        watchers.insert((process, call.install(watcher.as_fd(), flags & IN_CLOEXEC != 0, true)?), watcher);
        Ok(Reply::Elsewhere)
    }

    pub(super) fn add_watch(&self, call: &Call) -> io::Result<Reply> {
        let flags = WatchFlags::from_bits_retain(call.int(2).cast_unsigned());
        let object = call.resolve_argument(AT_FDCWD, 1, !flags.contains(WatchFlags::DONT_FOLLOW))?;
        let path = location(object.as_fd())?;
        if self.policy.access(&path).is_none() {
            return self.deny(
                Area::File,
                path.display(),
                "it cannot be watched; --allow-read would add it",
                libc::EACCES,
            );
        }
        let watchers = self.watchers.0.lock().expect("no holder panics");
        // The caller is the instance's process, another of its threads, or a child that inherited the descriptor.
        let family = || std::iter::successors(status_pid(call.thread, "Tgid"), |&process| status_pid(process, "PPid"));
        let watcher = watchers.get(&(call.thread, call.int(0)));
        let watcher = watcher.or_else(|| family().find_map(|process| watchers.get(&(process, call.int(0)))));
        let watch = inotify::add_watch(
            watcher.ok_or(Errno::BADF)?,
            handle_path(object.as_fd()),
            flags - WatchFlags::DONT_FOLLOW,
        )?;
        Ok(Reply::Value(watch.into()))
    }
}
