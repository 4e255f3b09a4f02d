//! Keeping the agent's threads from changing what a decision rests on before it has been carried out.
//!
//! Every change to a guarded folder is made during a turn. Most turns are shared, and run side by side. A change that
//! can alter the role of other paths, such as moving a folder or completing a git directory, takes an exclusive one.

use std::{
    io::{
        self,
        ErrorKind::{NotADirectory, NotFound},
    },
    path::Path,
    sync::{
        OnceLock, RwLock,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
};

use rustix::{fs::Mode, io::Errno, process::umask};

use super::{entry::Entry, memory::Memory, request::CallersPath};
use crate::{
    git::guard::NeededAtLaunch,
    notice::Area,
    policy::ProtectPatterns,
    sandbox::linux::{
        mediator::{
            caller::Caller,
            context::Context,
            handovers::Handovers,
            lookup::{self, LastLink},
        },
        umasks::umask_of,
    },
};

/// No umask has this value.
const UNKNOWN_UMASK: u32 = u32::MAX;

/// What all turns share.
pub struct Shared<'a> {
    pub context: Context<'a>,
    pub memory: Memory,
    pub handovers: Handovers,
    pub needed_at_launch: NeededAtLaunch,
    patterns: OnceLock<ProtectPatterns>,
    turns: RwLock<()>,
    /// The supervisor's own umask, which only an exclusive turn changes.
    umask: AtomicU32,
}

pub struct Turn<'a> {
    pub shared: &'a Shared<'a>,
    /// The thread that the change is made for.
    pub caller: &'a Caller,
    is_exclusive: bool,
}

/// Why a turn ends early.
pub enum Stop {
    Failed(io::Error),
    /// Nothing has been changed, and the work must be done again in an exclusive turn.
    NeedsExclusive,
}

impl<E: Into<io::Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl<'a> Shared<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self {
            needed_at_launch: NeededAtLaunch::read(&context.policy.workspace),
            context,
            memory: Memory::default(),
            handovers: Handovers::default(),
            patterns: OnceLock::new(),
            turns: RwLock::new(()),
            umask: AtomicU32::new(UNKNOWN_UMASK),
        }
    }

    pub fn take_turn<T>(
        &self,
        caller: &Caller,
        work: impl Fn(&Turn) -> Result<T, Stop>,
    ) -> io::Result<T> {
        let outcome = {
            let _shared = self.turns.read().expect("no holder panics");
            work(&Turn {
                shared: self,
                caller,
                is_exclusive: false,
            })
        };
        match outcome {
            Ok(done) => Ok(done),
            Err(Stop::Failed(cause)) => Err(cause),
            Err(Stop::NeedsExclusive) => self.take_exclusive_turn(caller, work),
        }
    }

    pub fn take_exclusive_turn<T>(
        &self,
        caller: &Caller,
        work: impl FnOnce(&Turn) -> Result<T, Stop>,
    ) -> io::Result<T> {
        let _exclusive = self.turns.write().expect("no holder panics");
        work(&Turn {
            shared: self,
            caller,
            is_exclusive: true,
        })
        .map_err(|stop| match stop {
            Stop::Failed(cause) => cause,
            Stop::NeedsExclusive => unreachable!("the turn is exclusive"),
        })
    }

    pub fn patterns(&self) -> &ProtectPatterns {
        let patterns = &self.context.policy.protection.patterns;
        self.patterns
            .get_or_init(|| ProtectPatterns::new(patterns).expect("planning has checked them"))
    }
}

impl Turn<'_> {
    pub fn require_exclusive(&self) -> Result<(), Stop> {
        if self.is_exclusive {
            Ok(())
        } else {
            Err(Stop::NeedsExclusive)
        }
    }

    /// Has the kernel apply the caller's umask to what this turn creates, or a folder's default ACL in its place.
    pub fn adopt_umask(&self) -> Result<(), Stop> {
        let wanted = umask_of(self.caller.thread)?;
        if self.shared.umask.load(SeqCst) != wanted {
            self.require_exclusive()?;
            umask(Mode::from_raw_mode(wanted));
            self.shared.umask.store(wanted, SeqCst);
        }
        Ok(())
    }

    /// What `path` names for the caller. Nothing if the look-up is [left to the kernel](or_kernel).
    pub fn find(&self, path: &CallersPath, last_link: LastLink) -> io::Result<Option<Entry>> {
        let found = or_kernel(lookup::find(self.caller, path.start, &path.path, last_link))?;
        Ok(found.and_then(|found| Entry::new(found).ok()?))
    }

    /// As [`Self::find`], but only within a guarded folder.
    pub fn find_guarded(
        &self,
        path: &CallersPath,
        last_link: LastLink,
    ) -> io::Result<Option<Entry>> {
        let entry = self.find(path, last_link)?;
        Ok(entry.filter(|entry| self.guarded_folder(&entry.path).is_some()))
    }

    /// The guarded folder that holds the entry at `path`. A guarded folder's own entry lies outside it.
    pub fn guarded_folder(&self, path: &Path) -> Option<&Path> {
        self.shared
            .context
            .policy
            .guarded_folder(path)
            .filter(|folder| *folder != path)
    }

    pub fn deny<T>(&self, area: Area, path: &Path, reason: &str) -> Result<T, Stop> {
        Ok(self
            .shared
            .context
            .deny(area, path.display(), reason, Errno::ACCESS)?)
    }
}

/// Gives nothing for a failed look-up, since the kernel's own will fail alike. A missing folder is an error at once:
/// another thread could create it before the kernel looks, and Landlock would then refuse a call that is allowed.
pub fn or_kernel<T>(looked_up: io::Result<T>) -> io::Result<Option<T>> {
    match looked_up {
        Ok(found) => Ok(Some(found)),
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => Err(cause),
        Err(_) => Ok(None),
    }
}
