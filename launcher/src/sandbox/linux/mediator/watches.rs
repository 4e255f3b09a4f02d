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

use libc::AT_FDCWD;
use rustix::{
    fs::inotify::{self, CreateFlags, WatchFlags},
    io::Errno,
};

use super::{
    call::{Call, LastLink, Reply, handle_path, location},
    context::Context,
    descriptors::{agent_descriptors, read_fdinfo},
};
use crate::{
    notice::Area,
    policy::{Access, file_hint},
};

/// Finding the marker lists every watch, so within a burst of calls it is found once. A mix-up could only add a
/// permitted watch to another of the agent's own instances.
const BURST: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Watchers(Mutex<Instances>);

#[derive(Default)]
struct Instances {
    /// By the inode of the marker.
    copies: HashMap<u64, Instance>,
    last_lookup: Option<Lookup>,
}

struct Instance {
    watcher: OwnedFd,
    /// Held so that no other file gets its inode number.
    _marker: fs::File,
}

/// Which marker one of the agent's descriptors was found to have.
struct Lookup {
    /// The descriptor's link in `/proc`.
    link: PathBuf,
    marker: u64,
    time: Instant,
}

impl Instances {
    /// The supervisor's copy of the instance that the agent holds at `link`.
    fn find(&mut self, link: PathBuf) -> Option<&Instance> {
        let lookup = match self.last_lookup.take() {
            Some(last) if last.link == link && last.time.elapsed() < BURST => last,
            _ => Lookup {
                marker: marker_of(&link)?,
                link,
                time: Instant::now(),
            },
        };
        let marker = lookup.marker;
        self.last_lookup = Some(lookup);
        self.copies.get(&marker)
    }

    /// A user may have only a few instances, so those that the agent has closed must not linger.
    fn drop_closed(&mut self) {
        let held: HashSet<u64> = agent_descriptors()
            .filter(|held| held.object == *"anon_inode:inotify")
            .filter_map(|held| marker_of(&held.link))
            .collect();
        self.copies.retain(|marker, _| held.contains(marker));
        self.last_lookup = None;
    }
}

fn marker_of(link: &Path) -> Option<u64> {
    let watches = read_fdinfo(link)?;
    let inode = watches
        .lines()
        .find_map(|line| line.strip_prefix("inotify wd:1 ino:")?.split(' ').next())?;
    u64::from_str_radix(inode, 16).ok()
}

impl Watchers {
    pub fn create(&self, context: &Context, call: &Call, flags: CreateFlags) -> io::Result<Reply> {
        let mut instances = self.0.lock().expect("no holder panics");
        instances.drop_closed();

        let watcher = inotify::init(flags)?;
        let marker = tempfile::tempfile_in(&context.policy.layout.handed_in)?;
        inotify::add_watch(&watcher, handle_path(marker.as_fd()), WatchFlags::MOVE_SELF)?;
        let inode = marker_of(&handle_path(watcher.as_fd())).ok_or(Errno::IO)?;
        call.install_and_answer(watcher.as_fd(), flags.contains(CreateFlags::CLOEXEC))?;
        instances.copies.insert(
            inode,
            Instance {
                watcher,
                _marker: marker,
            },
        );
        Ok(Reply::Elsewhere)
    }

    pub fn add_watch(&self, context: &Context, call: &Call) -> io::Result<Reply> {
        let flags = WatchFlags::from_bits_retain(call.int(2).cast_unsigned());
        let last_link = if flags.contains(WatchFlags::DONT_FOLLOW) {
            LastLink::NoFollow
        } else {
            LastLink::Follow
        };
        let object = call.resolve_argument(AT_FDCWD, 1, last_link)?;
        let path = location(object.as_fd())?;
        if context.policy.access(&path).is_none() {
            let hint = file_hint(context.policy, &path, Access::Read);
            let reason = format!("it cannot be watched; {hint}");
            return context.deny(Area::File, path.display(), &reason, Errno::ACCESS);
        }
        let mut instances = self.0.lock().expect("no holder panics");
        let link = call.descriptor_path(call.int(0));
        let instance = instances.find(link).ok_or(Errno::INVAL)?;
        let watch = inotify::add_watch(
            &instance.watcher,
            handle_path(object.as_fd()),
            flags - WatchFlags::DONT_FOLLOW,
        )?;
        Ok(Reply::Value(watch.into()))
    }
}
