//! Putting one change to the rules: those of `--protect`, and those for git.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use super::{
    entry::{Identity, RealDisk, Status},
    memory::maker_matters,
    request::CallersPath,
    turn::{Stop, Turn},
};
use crate::{
    git::{
        guard::{
            Action, Disk, Facts, Format, Kind, Position, Role, Verdict, Worktree, decide,
            is_linked, locate,
        },
        linked_work_tree,
    },
    notice::Area,
    sandbox::linux::mediator::lookup::LastLink,
};

const PROTECTED: &str =
    "a pattern of --protect or of a preset covers it; launcher explain lists them";
const NAMED_BY_GIT: &str =
    "your git configuration takes settings or hooks from it; change it yourself";
const HOLDS_WORKSPACE: &str = "it is the workspace, or holds it";

/// A change to one entry.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    pub path: &'a Path,
    pub action: Action,
    pub kind: Kind,
    /// Nothing, for a new entry.
    pub identity: Option<Identity>,
}

impl<'a> Change<'a> {
    pub fn creating(path: &'a Path, kind: Kind) -> Self {
        Self {
            path,
            action: Action::Create,
            kind,
            identity: None,
        }
    }

    pub fn to_existing(path: &'a Path, status: &Status, action: Action) -> Self {
        Self {
            path,
            action,
            kind: status.kind(),
            identity: Some(status.identity),
        }
    }
}

/// A change that is not denied.
pub struct Ruling {
    pub position: Position,
    pub permit: Permit,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Permit {
    Plain,
    /// Only a checked copy of the content may appear.
    Checked(Format),
    /// The call succeeds, and the entry stays as it is.
    Pretend,
}

pub struct Denial {
    area: Area,
    reason: &'static str,
}

/// Reports a denial, and ends the turn with it.
pub fn judge(turn: &Turn, change: Change) -> Result<Ruling, Stop> {
    judge_on(turn, change, &RealDisk)
}

/// As [`judge`], with the roles that paths would have on `disk`.
pub fn judge_on(turn: &Turn, change: Change, disk: &impl Disk) -> Result<Ruling, Stop> {
    consider(turn, change, disk)?.or_else(|denial| {
        if denial.area == Area::File && change.kind != Kind::Folder {
            let checkouts = &turn.shared.memory.checkouts;
            checkouts.note_refused(turn.caller.thread, change.path);
        }
        turn.deny(denial.area, change.path, denial.reason)
    })
}

/// As [`judge_on`], but a denial is only returned.
pub fn consider(
    turn: &Turn,
    change: Change,
    disk: &impl Disk,
) -> Result<Result<Ruling, Denial>, Stop> {
    if let Some(denial) = by_path(turn, change) {
        return Ok(Err(denial));
    }
    let any_name = change.kind != Kind::File;
    let position = position_of(turn, change.path, any_name, disk)?;
    let facts = Circumstances {
        turn,
        change,
        position: &position,
    };
    let permit = match decide(position.role, change.action, change.kind, &facts) {
        Verdict::Allow => Permit::Plain,
        Verdict::Check(format) => Permit::Checked(format),
        Verdict::Keep => Permit::Pretend,
        Verdict::Deny(reason) => {
            return Ok(Err(Denial {
                area: Area::Git,
                reason,
            }));
        }
    };
    Ok(Ok(Ruling { position, permit }))
}

pub fn position_of(
    turn: &Turn,
    path: &Path,
    any_name: bool,
    disk: &impl Disk,
) -> Result<Position, Stop> {
    if turn.shared.context.policy.has_git_rules(path) {
        Ok(locate(path, any_name, disk)?)
    } else {
        Ok(Position {
            role: Role::Ordinary,
            git_directory: None,
        })
    }
}

/// Denies every change to a path that the policy itself names, whatever its role.
pub fn require_unprotected(turn: &Turn, change: Change) -> Result<(), Stop> {
    match by_path(turn, change) {
        Some(denial) => turn.deny(denial.area, change.path, denial.reason),
        None => Ok(()),
    }
}

/// Whether the policy itself keeps the agent from making a file at `path`.
pub fn is_protected(turn: &Turn, path: &Path) -> bool {
    by_path(turn, Change::creating(path, Kind::File)).is_some()
}

fn by_path(turn: &Turn, change: Change) -> Option<Denial> {
    let policy = turn.shared.context.policy;
    let path = change.path;
    if let Ok(relative) = path.strip_prefix(&policy.workspace) {
        let patterns = turn.shared.patterns();
        // A link in the place of a folder would give the paths beneath it the content of another.
        if patterns.cover(relative) || (change.kind.is_link() && patterns.lie_beneath(relative)) {
            return Some(Denial {
                area: Area::File,
                reason: PROTECTED,
            });
        }
    }
    let is_named =
        |file: &Path| path.starts_with(file) || (change.kind.is_link() && file.starts_with(path));
    let git_files = &policy.protection.git_files;
    if git_files.iter().any(|file| is_named(file)) {
        return Some(Denial {
            area: Area::Git,
            reason: NAMED_BY_GIT,
        });
    }
    // Beneath a larger grant, the workspace could otherwise be moved from under its patterns.
    if matches!(change.action, Action::Remove | Action::Replace)
        && policy.workspace.starts_with(path)
    {
        return Some(Denial {
            area: Area::File,
            reason: HOLDS_WORKSPACE,
        });
    }
    None
}

/// Remembers that the agent has put a new entry at `path`, if a rule may come to ask.
pub fn note_arrival(turn: &Turn, ruling: &Ruling, kind: Kind, path: &Path) {
    if maker_matters(ruling.position.role, kind)
        && let Ok(status) = Status::of_path(path)
    {
        turn.shared.memory.note_made(status.identity);
        if ruling.position.role == Role::Lock && path.extension() == Some("lock".as_ref()) {
            turn.shared.memory.note_lock(path);
            if path.ends_with("index.lock") {
                turn.shared.memory.checkouts.begin(turn.caller.thread);
            }
        }
    }
}

/// Notes that the kernel is about to refuse a git command its change to a file outside the guarded folders.
pub fn note_if_read_only(turn: &Turn, path: &CallersPath) {
    let checkouts = &turn.shared.memory.checkouts;
    if checkouts.has_begun(turn.caller.thread)
        && let Ok(Some(entry)) = turn.find(path, LastLink::NoFollow)
        && !turn.shared.context.policy.can_change(&entry.path)
    {
        checkouts.note_refused(turn.caller.thread, &entry.path);
    }
}

/// What the calling program says that it is, with a line end.
pub fn program_name(turn: &Turn) -> Vec<u8> {
    fs::read(format!("/proc/{}/comm", turn.caller.thread)).unwrap_or_default()
}

struct Circumstances<'a> {
    turn: &'a Turn<'a>,
    change: Change<'a>,
    position: &'a Position,
}

impl Facts for Circumstances<'_> {
    fn entry_is_agents(&self) -> bool {
        self.change
            .identity
            .is_some_and(|identity| self.turn.shared.memory.agent_made(identity))
    }

    fn repository_is_agents(&self) -> bool {
        let directory = self.position.git_directory.as_ref();
        directory.is_some_and(|directory| self.turn.shared.memory.agent_made_folder(directory))
    }

    fn is_at_top(&self) -> bool {
        let folder = self.change.path.parent();
        folder == self.turn.guarded_folder(self.change.path)
            || folder == Some(&self.turn.shared.context.policy.workspace)
    }

    fn repository_has_users_objects(&self) -> bool {
        let Some(directory) = &self.position.git_directory else {
            return false;
        };
        let is_agents = |path: &Path| {
            Status::of_path(path)
                .is_ok_and(|status| self.turn.shared.memory.agent_made(status.identity))
        };
        let files = WalkDir::new(directory.join("objects"))
            .into_iter()
            .flatten();
        files
            .filter(|found| found.file_type().is_file())
            .any(|found| !is_agents(found.path()))
    }

    fn worktree(&self) -> Worktree {
        let directory = match &self.position.git_directory {
            Some(directory) if is_linked(directory) => directory,
            _ => return Worktree::NotLinked,
        };
        let policy = self.turn.shared.context.policy;
        let is_within_reach = |work_tree: PathBuf| {
            policy.has_git_rules(&work_tree) || policy.workspace.starts_with(work_tree)
        };
        if self.repository_is_agents() || linked_work_tree(directory).is_none_or(is_within_reach) {
            Worktree::WithinReach
        } else {
            Worktree::OutOfReach
        }
    }

    fn is_lock(&self) -> bool {
        self.change
            .path
            .extension()
            .is_some_and(|ending| ending == "lock")
    }

    fn is_locked(&self) -> bool {
        let mut lock = OsString::from(self.change.path);
        lock.push(".lock");
        Path::new(&lock).exists()
    }

    fn caller_is_git(&self) -> bool {
        let name = program_name(self.turn);
        name == b"git\n" || name.starts_with(b"git-")
    }

    fn caller_is_git_clean(&self) -> bool {
        let file = format!("/proc/{}/cmdline", self.turn.caller.thread);
        let command_line = fs::read(file).unwrap_or_default();
        let mut arguments = command_line.split(|&byte| byte == 0).skip(1);
        while let Some(argument) = arguments.next() {
            match argument {
                b"-C" | b"-c" | b"--git-dir" | b"--work-tree" => _ = arguments.next(),
                [b'-', ..] => {}
                subcommand => return subcommand == b"clean",
            }
        }
        false
    }
}
