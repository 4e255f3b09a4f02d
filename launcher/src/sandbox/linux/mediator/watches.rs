//! inotify, which Landlock does not govern: a watch on a folder gives the names of its files.
//!
//! The supervisor makes each instance and keeps a copy, so that it can add the watch to the very file that it checked.
//! All instances look alike in `/proc` but for their watches, so each gets a first one on a marker file of its own.

use std::{
    collections::{HashMap, HashSet},
    fs, io,
    os::fd::{AsFd, OwnedFd},
    path::{Path, PathBuf},
    sync::Mutex,
    time::{Duration, Instant},
};

use libc::{AT_FDCWD, IN_CLOEXEC, SYS_inotify_init};
use rustix::{
    fs::inotify::{self, CreateFlags, WatchFlags},
    io::Errno,
};

use super::{
    Mediator,
    call::{Call, Reply, handle_path, location},
    holdings::{details, holdings},
};
use crate::notice::Area;

/// Finding the marker lists every watch, so within a burst of calls it is found once. A mix-up could only add a
/// permitted watch to another of the agent's own instances.
const BURST: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Watchers(Mutex<Instances>);

#[derive(Default)]
struct Instances {
    /// By the inode of the marker, which is held so that no other file gets that number.
    copies: HashMap<u64, (OwnedFd, fs::File)>,
    /// The descriptor's link in `/proc`, its marker, and when that was found.
    last: Option<(PathBuf, u64, Instant)>,
}

fn marker_of(link: &Path) -> Option<u64> {
    let watches = details(link)?;
    let inode = watches
        .lines()
        .find_map(|line| line.strip_prefix("inotify wd:1 ino:")?.split(' ').next())?;
    u64::from_str_radix(inode, 16).ok()
}

impl Mediator<'_> {
    pub(super) fn create_watcher(&self, call: &Call) -> io::Result<Reply> {
        let mut instances = self.watchers.0.lock().expect("no holder panics");
        // A user may have only a few instances, so those that the agent has closed must not linger.
        let held = holdings().filter(|(_, target)| target == "anon_inode:inotify");
        let held: HashSet<u64> = held.filter_map(|(link, _)| marker_of(&link)).collect();
        instances.copies.retain(|marker, _| held.contains(marker));
        instances.last = None;

        let flags = if call.number() == SYS_inotify_init {
            0
        } else {
            call.int(0)
        };
        let watcher = inotify::init(CreateFlags::from_bits_retain(flags.cast_unsigned()))?;
        let marker = tempfile::tempfile_in(&self.policy.layout.handed_in)?;
        inotify::add_watch(&watcher, handle_path(marker.as_fd()), WatchFlags::MOVE_SELF)?;
        let inode = marker_of(&handle_path(watcher.as_fd())).ok_or(Errno::IO)?;
        call.install(watcher.as_fd(), flags & IN_CLOEXEC != 0, true)?;
        instances.copies.insert(inode, (watcher, marker));
        Ok(Reply::Elsewhere)
    }

    pub(super) fn add_watch(&self, call: &Call) -> io::Result<Reply> {
        let flags = WatchFlags::from_bits_retain(call.int(2).cast_unsigned());
        let object =
            call.resolve_argument(AT_FDCWD, 1, !flags.contains(WatchFlags::DONT_FOLLOW))?;
        let path = location(object.as_fd())?;
        if self.policy.access(&path).is_none() {
            return self.deny(
                Area::File,
                path.display(),
                "it cannot be watched; --allow-read would add it",
                libc::EACCES,
            );
        }
        let (mut instances, link) = (
            self.watchers.0.lock().expect("no holder panics"),
            call.descriptor_path(call.int(0)),
        );
        let recent = instances
            .last
            .take()
            .filter(|(last, _, found)| *last == link && found.elapsed() < BURST);
        let known =
            recent.or_else(|| marker_of(&link).map(|marker| (link, marker, Instant::now())));
        let &mut (_, marker, _) = instances.last.insert(known.ok_or(Errno::INVAL)?);
        let (watcher, _) = instances.copies.get(&marker).ok_or(Errno::INVAL)?;
        let watch = inotify::add_watch(
            watcher,
            handle_path(object.as_fd()),
            flags - WatchFlags::DONT_FOLLOW,
        )?;
        Ok(Reply::Value(watch.into()))
    }
}
