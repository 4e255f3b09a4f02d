//! The guardian's account of the tree: what it uses, and whether it has passed a limit.

use std::{
    io,
    os::fd::BorrowedFd,
    sync::{Arc, OnceLock},
};

use rustix::{
    net::{Shutdown, shutdown},
    process::Pid,
};

use super::descriptor::Descriptor;
use crate::{
    notice::Notify,
    policy::{Breach, Layout, Limits, SandboxPolicy},
    sandbox::{self, Cgroup, Watcher},
    usage::{Tally, Usage},
};

pub struct Account {
    watcher: Watcher,
    breach: Arc<OnceLock<Breach>>,
}

impl Account {
    pub fn open() -> Self {
        Self {
            watcher: Watcher::open(),
            breach: Arc::default(),
        }
    }

    pub fn contain(&mut self, limits: &Limits, launcher: i32) -> Option<Cgroup> {
        self.watcher.contain(limits, Pid::from_raw(launcher)?)
    }

    /// Once a limit is passed, `orders` reaches its end, so that the guardian cleans up. It cannot fork after this.
    pub fn watch(
        &self,
        policy: &SandboxPolicy,
        segment_list: Option<Descriptor>,
        orders: BorrowedFd,
        notify: Notify,
    ) -> io::Result<()> {
        let orders = orders.try_clone_to_owned()?;
        let first_breach = self.breach.clone();
        let segment_list = segment_list.map(|list| list.0.into());
        self.watcher
            .start(policy, segment_list, notify, move |breach| {
                first_breach.get_or_init(|| breach);
                // This fails only if the launcher has gone, which ends the orders too.
                let _ = shutdown(&orders, Shutdown::Read);
            })
    }

    /// Returns once the whole tree is dead.
    pub fn end_tree(self, layout: &Layout) -> Tally {
        let breach = self.breach.get().copied();
        let at_end = sandbox::stop_and_measure();
        sandbox::end_descendants(layout);
        let watched = self.watcher.finish();
        Tally {
            usage: Usage::of_children().max(at_end).max(watched.usage),
            breach: breach.or(watched.breach),
            oom_kills: watched.oom_kills,
        }
    }
}
