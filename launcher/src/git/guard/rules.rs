//! What an agent may do to a path, given its role. [`decide`] holds every rule.

use std::{ffi::OsStr, path::Path};

use super::role::{Format, Role};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// A new name, by any call.
    Create,
    /// Opening for writing, or truncating.
    Write,
    /// Renaming a file over this one.
    Replace,
    /// Removing, or renaming away.
    Remove,
    /// Changing the mode, the group or an extended attribute.
    ChangeAccess,
    /// Making another hard link to it.
    Alias,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    Link,
    /// The link that `git init` makes and removes to learn whether links work. It leads only to its own folder.
    LinkProbe,
    /// A pipe, a socket or a device.
    Special,
}

impl Kind {
    /// The kind of a new symbolic link.
    pub fn of_link(name: &OsStr, target: &Path) -> Self {
        let is_probe = name.len() == "tXXXXXX".len()
            && name.as_encoded_bytes().starts_with(b"t")
            && target == "testing";
        if is_probe {
            Self::LinkProbe
        } else {
            Self::Link
        }
    }

    pub fn is_link(self) -> bool {
        matches!(self, Self::Link | Self::LinkProbe)
    }
}

/// The linked worktree that a git directory belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Worktree {
    /// It is a repository's main git directory.
    NotLinked,
    WithinReach,
    /// The worktree lies outside the agent's folders. Git inside may not even see it, and take it for deleted.
    OutOfReach,
}

/// What some rules depend on. Each takes a look at the system, so it is asked only when it matters.
pub trait Facts {
    /// Whether the agent made this very file or folder, in this launch.
    fn entry_is_agents(&self) -> bool;
    /// Whether the agent made the git directory that it belongs to.
    fn repository_is_agents(&self) -> bool;
    /// Whether it lies directly in a folder that the caller granted.
    fn is_at_top(&self) -> bool;
    /// Whether its git directory holds an object that the agent did not make.
    fn repository_has_users_objects(&self) -> bool;
    fn worktree(&self) -> Worktree;
    /// Whether a lock file lies beside it, as every implementation of git makes before it changes a ref.
    fn is_locked(&self) -> bool;
    /// Whether it is such a lock file itself.
    fn is_lock(&self) -> bool;
    /// Whether the calling program says that it is git. Any program can, so this only tells housekeeping from a
    /// careless `rm`: no hook, setting or object rests on it.
    fn caller_is_git(&self) -> bool;
    /// Whether it says that it is `git clean`, which removes a nested repository as `rm -rf` does.
    fn caller_is_git_clean(&self) -> bool;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    /// Only a checked copy of the new content may appear at the path.
    Check(Format),
    /// Report success and keep the object, which is all that `git gc` needs in order to finish.
    Keep,
    /// The reason, for the user.
    Deny(&'static str),
}

const HOOK: &str =
    "the agent may not add, change or remove a git hook; do that yourself, outside the sandbox";
const OBJECT: &str = "the agent may not change or remove git objects that it did not make in this launch; do that yourself, or pass --unguarded";
const DIRECTORY: &str = "the agent may not move, remove or redirect a git directory that it did not make in this launch; do that yourself, or pass --unguarded";
const REFERENCE: &str = "it records your branches or your work; the agent may change that only with commands such as git branch and git reset";
const OTHER_WORKTREE: &str = "it belongs to a worktree outside the sandbox";
const SHALLOW: &str =
    "the agent may not cut off the history of a whole repository; fetch without --depth";
pub const IN_PLACE: &str =
    "git's configuration is changed only by git config, which lets each setting be checked";
const BUSY: &str =
    "it belongs to a git command outside the sandbox; if none is running, remove it yourself";
const NOT_A_FILE: &str =
    "git would follow or wait on it, so a git directory holds only files and folders";

/// `kind` is that of the new entry for [`Action::Create`], and otherwise that of the existing one.
pub fn decide(role: Role, action: Action, kind: Kind, facts: &impl Facts) -> Verdict {
    use Action::{Alias, ChangeAccess, Create, Remove, Replace, Write};
    use Verdict::{Allow, Check, Deny, Keep};
    let allow_if = |condition, reason| if condition { Allow } else { Deny(reason) };

    match (role, action, kind) {
        (Role::Ordinary, ..) => Allow,
        // The only such hook is the one that the guard installs for Git LFS.
        (Role::Hook, Remove, Kind::File)
            if facts.entry_is_agents() && facts.repository_is_agents() =>
        {
            Allow
        }
        (Role::Hook, ..) => Deny(HOOK),
        (Role::Redirection, ..) => Deny(DIRECTORY),
        (Role::Internal, Create, Kind::LinkProbe) => Allow,
        (Role::Internal, Remove, Kind::Link) if facts.entry_is_agents() => Allow,
        (_, _, Kind::Link | Kind::LinkProbe | Kind::Special) => Deny(NOT_A_FILE),

        (Role::Lock, Create, _) => Allow,
        (Role::Lock, ..) => allow_if(facts.entry_is_agents(), BUSY),

        _ if role != Role::DotGit && facts.worktree() == Worktree::OutOfReach => {
            match (role, action) {
                // `git gc` locks every worktree's refs in order to expire their logs.
                (Role::Internal, Create | Remove) if facts.is_lock() => Allow,
                (_, Remove | Replace) if facts.caller_is_git() => Keep,
                _ => Deny(OTHER_WORKTREE),
            }
        }

        (Role::SampleHook, Create, Kind::File) => Allow,
        (Role::SampleHook, ..) => allow_if(facts.entry_is_agents(), HOOK),

        (Role::DotGit, Create, Kind::Folder) => Allow,
        (Role::DotGit, _, Kind::Folder) => allow_if(facts.entry_is_agents(), DIRECTORY),
        (Role::DotGit, Create, _) => Check(Format::GitFile),
        // Git rewrites and removes the `.git` files of submodules and worktrees.
        (Role::DotGit, _, _)
            if !facts.entry_is_agents() && (facts.is_at_top() || !facts.caller_is_git()) =>
        {
            Deny(DIRECTORY)
        }
        (Role::DotGit, Write | Replace, _) => Check(Format::GitFile),
        (Role::DotGit, Remove | ChangeAccess, _) => Allow,
        (Role::DotGit, Alias, _) => Deny(DIRECTORY),

        (Role::Checked(Format::Index) | Role::Record, Remove, _)
            if !facts.repository_is_agents() && facts.caller_is_git_clean() =>
        {
            Deny(REFERENCE)
        }

        (Role::Checked(_), _, Kind::Folder) | (Role::Checked(_), Alias, _) => Deny(DIRECTORY),
        (Role::Checked(format), ..) => decide_on_checked(format, action, facts),

        (Role::Alternates, ..) => allow_if(facts.repository_is_agents(), OBJECT),
        (Role::Object | Role::ObjectSupport, Create, _) => Allow,
        // Only an empty folder can be removed.
        (Role::ObjectSupport | Role::Ref | Role::Record, Remove, Kind::Folder) => Allow,
        (Role::ObjectSupport, ..) | (Role::Object, ChangeAccess, _) if facts.entry_is_agents() => {
            Allow
        }
        // In your repository even the agent's own objects stay, since a commit of yours may have come to need them.
        (Role::Object, ..) if facts.entry_is_agents() && facts.repository_is_agents() => Allow,
        (Role::Object | Role::ObjectSupport, Remove | Replace, _) if facts.caller_is_git() => Keep,
        (Role::Object | Role::ObjectSupport, ..) => Deny(OBJECT),

        (Role::Skeleton, Create, _) => Allow,
        (Role::Skeleton | Role::Head, Remove, _) if facts.repository_has_users_objects() => {
            Deny(DIRECTORY)
        }
        (Role::Skeleton, ..) | (Role::Head, Remove, _) => {
            allow_if(facts.repository_is_agents(), DIRECTORY)
        }
        (Role::Shallow, Create, _) => allow_if(facts.repository_is_agents(), SHALLOW),

        // What follows keeps a careless command from wiping your branches and your staged work.
        (Role::Head | Role::Ref | Role::Shallow | Role::Record, Remove | Write, _)
            if facts.repository_is_agents() =>
        {
            Allow
        }
        (Role::Head | Role::Shallow, Write, _) => Deny(REFERENCE),
        (Role::Ref | Role::Shallow, Remove, _) if facts.worktree() == Worktree::NotLinked => {
            allow_if(facts.is_locked(), REFERENCE)
        }
        (Role::Ref | Role::Shallow | Role::Record, Remove, _) => {
            allow_if(facts.caller_is_git(), REFERENCE)
        }
        (Role::Head | Role::Ref | Role::Shallow | Role::Record | Role::Internal, ..) => Allow,
    }
}

fn decide_on_checked(format: Format, action: Action, facts: &impl Facts) -> Verdict {
    use Action::{ChangeAccess, Create, Remove, Replace, Write};
    use Verdict::{Allow, Check, Deny};

    match (format, action) {
        (_, ChangeAccess) if facts.entry_is_agents() => Allow,
        (Format::RebaseList | Format::MergeStrategy, Remove | ChangeAccess) => Allow,
        (Format::Index, Remove) if facts.repository_is_agents() || facts.caller_is_git() => Allow,
        (Format::Index, Remove | ChangeAccess) => Deny(REFERENCE),
        (Format::RebaseList | Format::MergeStrategy | Format::Index, _) => Check(format),

        (Format::CommonDir, Remove) if facts.repository_is_agents() || facts.caller_is_git() => {
            Allow
        }
        (Format::CommonDir, Create | Write | Replace) if facts.repository_is_agents() => {
            Check(format)
        }

        (Format::Config | Format::ExtraConfig, Write) => Deny(IN_PLACE),
        (Format::Config, Remove) if !facts.repository_is_agents() => Deny(DIRECTORY),
        // Removing a configuration file is checked as emptying it.
        (Format::Config | Format::ExtraConfig, Create | Replace | Remove) => Check(format),
        _ => Deny(DIRECTORY),
    }
}

#[cfg(test)]
mod tests {
    use super::{Action::*, Kind::*, Verdict::*, *};

    /// The facts that hold, as words.
    struct Holding(&'static str);

    impl Facts for Holding {
        fn entry_is_agents(&self) -> bool {
            self.0.contains("entry")
        }
        fn repository_is_agents(&self) -> bool {
            self.0.contains("repository")
        }
        fn is_at_top(&self) -> bool {
            self.0.contains("top")
        }
        fn repository_has_users_objects(&self) -> bool {
            self.0.contains("objects")
        }
        fn worktree(&self) -> Worktree {
            if self.0.contains("outside") {
                Worktree::OutOfReach
            } else {
                Worktree::NotLinked
            }
        }
        fn is_lock(&self) -> bool {
            false
        }
        fn is_locked(&self) -> bool {
            self.0.contains("locked")
        }
        fn caller_is_git(&self) -> bool {
            self.0.contains("git")
        }
        fn caller_is_git_clean(&self) -> bool {
            self.0.contains("clean")
        }
    }

    const CONFIG: Role = Role::Checked(Format::Config);

    #[test]
    fn each_rule() {
        let table = [
            (Role::Ordinary, Create, Link, "", Allow),
            (Role::Internal, Create, Link, "repository", Deny(NOT_A_FILE)),
            (Role::Hook, Create, File, "repository git", Deny(HOOK)),
            (Role::Hook, Remove, File, "entry repository", Allow),
            (Role::Hook, Remove, File, "entry git", Deny(HOOK)),
            (Role::Hook, Remove, File, "repository git", Deny(HOOK)),
            (Role::Hook, Write, File, "entry repository", Deny(HOOK)),
            (Role::SampleHook, Create, File, "", Allow),
            (Role::SampleHook, Write, File, "", Deny(HOOK)),
            (Role::DotGit, Remove, Folder, "git", Deny(DIRECTORY)),
            (Role::DotGit, Remove, Folder, "entry", Allow),
            (Role::DotGit, Write, File, "git", Check(Format::GitFile)),
            (Role::DotGit, Write, File, "git top", Deny(DIRECTORY)),
            (CONFIG, Replace, File, "", Check(Format::Config)),
            (CONFIG, Write, File, "entry repository", Deny(IN_PLACE)),
            (CONFIG, Remove, File, "entry git", Deny(DIRECTORY)),
            (Role::Lock, Write, File, "git", Deny(BUSY)),
            (Role::Object, Remove, File, "entry repository", Allow),
            (Role::Object, Remove, File, "entry", Deny(OBJECT)),
            (Role::Object, Remove, File, "repository", Deny(OBJECT)),
            (Role::Object, Remove, File, "git", Keep),
            (Role::Ref, Remove, File, "entry git", Deny(REFERENCE)),
            (Role::Ref, Remove, File, "locked", Allow),
            (Role::Record, Remove, File, "git", Allow),
            (Role::Record, Remove, File, "git clean", Deny(REFERENCE)),
            (Role::Record, Remove, File, "git outside", Keep),
            (
                Role::Record,
                Write,
                File,
                "git outside",
                Deny(OTHER_WORKTREE),
            ),
            (Role::Head, Write, File, "git", Deny(REFERENCE)),
            (
                Role::Head,
                Remove,
                File,
                "repository objects",
                Deny(DIRECTORY),
            ),
            (Role::Shallow, Create, File, "git", Deny(SHALLOW)),
            (
                Role::Head,
                Remove,
                File,
                "entry git locked",
                Deny(DIRECTORY),
            ),
        ];
        for (role, action, kind, facts, expected) in table {
            let verdict = decide(role, action, kind, &Holding(facts));
            assert_eq!(verdict, expected, "{action:?} on {role:?}, with {facts:?}");
        }
    }

    #[test]
    fn passing_for_git_changes_no_hook_setting_or_object_of_the_users() {
        for role in [
            Role::Hook,
            Role::SampleHook,
            CONFIG,
            Role::Lock,
            Role::Object,
            Role::Alternates,
        ] {
            for action in [Write, Replace, Remove, ChangeAccess, Alias] {
                for kind in [File, Folder, Link, Special] {
                    let verdict = decide(role, action, kind, &Holding("git locked"));
                    assert_ne!(verdict, Allow, "{action:?} on {role:?}");
                }
            }
        }
    }
}
