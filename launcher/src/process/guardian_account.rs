//! The guardian's account of the tree: what it uses, and whether it has passed a limit.

use std::{
    io,
    os::fd::BorrowedFd,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use rustix::net::{Shutdown, shutdown};

use crate::{
    events::Tally,
    policy::{Breach, Layout, SandboxPolicy},
    sandbox,
    usage::Usage,
};

pub struct Account {
    oom_kills_at_start: Option<u64>,
    peak_memory: Arc<AtomicU64>,
    breach: Arc<OnceLock<Breach>>,
}

impl Account {
    pub fn open() -> Self {
        Self {
            oom_kills_at_start: sandbox::oom_kills(),
            peak_memory: Arc::default(),
            breach: Arc::default(),
        }
    }

    /// Once a limit is passed, `orders` reaches its end, so that the guardian cleans up. It cannot fork after this.
    pub fn watch(&self, policy: &SandboxPolicy, orders: BorrowedFd) -> io::Result<()> {
        let orders = Arc::new(orders.try_clone_to_owned()?);
        let first_breach = self.breach.clone();
        sandbox::watch_limits(policy, self.peak_memory.clone(), move |breach| {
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
        let sampled = Usage {
            cpu_ms: 0,
            peak_memory_bytes: self.peak_memory.load(Relaxed),
        };
        let counts = sandbox::oom_kills().zip(self.oom_kills_at_start);
        Tally {
            usage: Usage::of_children().max(at_end).max(sampled),
            breach,
            host_oom_kills: counts.map(|(now, at_start)| now.saturating_sub(at_start)),
        }
    }
}
