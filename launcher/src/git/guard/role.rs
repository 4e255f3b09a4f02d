//! What git would take a path for.

use std::{
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
};

/// The names by which git recognises a folder of its own, whatever that folder is called.
const MARKERS: [&str; 5] = ["HEAD", "objects", "refs", "commondir", "worktrees"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Not git's. Every file of a work tree has this role.
    Ordinary,
    /// A work tree's `.git`: the git directory itself, or a file that points to it.
    DotGit,
    /// In a git directory, and none of the following: a message, say, or the state of a merge.
    Internal,
    /// `HEAD`, without which git no longer sees a repository.
    Head,
    /// `objects`, `refs` and `hooks` themselves.
    Skeleton,
    /// A ref, or another file that git removes only while it holds a lock on it.
    Ref,
    /// The list of the commits at which history is cut off.
    Shallow,
    /// A ref's log, a table of refs, or the record of a linked worktree.
    Record,
    Hook,
    /// A `*.sample` in `hooks`, which git never runs.
    SampleHook,
    /// A file that may hold only what has been checked.
    Checked(Format),
    /// A file that someone is still writing, and is about to rename over another, perhaps a checked one.
    Lock,
    /// A finished object, pack or large file.
    Object,
    /// The rest of `objects`: its folders, its indexes, and files that are still being written.
    ObjectSupport,
    /// The list of the repositories from which this one borrows objects.
    Alternates,
    /// Something that git would obey, and that no ordinary work writes.
    Redirection,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Config,
    /// `config.worktree`, and the options of an unfinished cherry-pick.
    ExtraConfig,
    Index,
    GitFile,
    CommonDir,
    RebaseList,
    MergeStrategy,
}

impl Format {
    /// Far above the largest that users have.
    pub fn max_bytes(self) -> u64 {
        if self == Self::Index {
            1 << 30
        } else {
            8 << 20
        }
    }

    pub fn is_configuration(self) -> bool {
        matches!(self, Self::Config | Self::ExtraConfig)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Position {
    pub role: Role,
    /// The innermost git directory that the path belongs to.
    pub git_directory: Option<PathBuf>,
}

impl Position {
    /// Whether `path`, which has this position, is where git keeps the git directory of a submodule.
    pub fn is_place_of_submodule(&self, path: &Path) -> bool {
        let Some((outer, above)) = self.git_directory.as_ref().zip(path.parent()) else {
            return false;
        };
        self.role == Role::Internal && above.starts_with(outer.join("modules"))
    }
}

/// The one question that locating asks of the file system.
pub trait Disk {
    /// Whether there is an entry of any kind at `path`. Being unable to tell is an error.
    fn has(&self, path: &Path) -> io::Result<bool>;
}

/// `path` is absolute and through no link.
///
/// Most names mean nothing to git, and for those the disk is not asked. But git follows a link or waits on a pipe
/// under many names, so with `any_name` the disk is asked about the last folder whatever the last name is.
pub fn locate(path: &Path, any_name: bool, disk: &impl Disk) -> io::Result<Position> {
    let names: Vec<&OsStr> = path.iter().collect();
    let mut position = Position {
        role: Role::Ordinary,
        git_directory: None,
    };
    let mut folder = PathBuf::new();
    let mut is_in_own_folder = false;
    for (index, &name) in names.iter().enumerate() {
        let beneath = &names[index + 1..];
        let role = role_within(&folder, name, beneath);
        let is_worth_asking = role.is_some() || (any_name && beneath.is_empty());
        if is_worth_asking && is_git_directory(&folder, disk)? {
            let role = role.unwrap_or(Role::Internal);
            position = Position {
                role,
                git_directory: Some(folder.clone()),
            };
            is_in_own_folder |= !beneath.is_empty();
            // Submodules and linked worktrees have git directories of their own in there.
            if !is_any(name, &["modules", "worktrees"]) {
                break;
            }
        }
        folder.push(name);
    }
    if names.last().is_some_and(|name| is_named(name, ".git")) {
        position.role = if is_in_own_folder {
            Role::Redirection
        } else {
            Role::DotGit
        };
    }
    Ok(position)
}

/// The role of `folder/name/beneath…` if `folder` is a git directory. Nothing if git has no use for `name`.
fn role_within(folder: &Path, name: &OsStr, beneath: &[&OsStr]) -> Option<Role> {
    let is_linked = is_linked(folder);
    let name = fold(name);
    let role = match (name.as_str(), beneath.is_empty()) {
        // A linked worktree takes these from the main repository, unless its `commondir` has gone.
        ("config" | "objects" | "hooks", _) if is_linked => Role::Redirection,
        ("head" | "gitdir", true) if is_linked => Role::Record,
        ("refs", true) if is_linked => Role::Record,
        ("commondir", true) if is_linked => Role::Checked(Format::CommonDir),
        ("commondir", _) => Role::Redirection,

        ("head", true) => Role::Head,
        ("objects" | "refs" | "hooks", true) => Role::Skeleton,
        ("config", true) => Role::Checked(Format::Config),
        ("config.worktree", true) => Role::Checked(Format::ExtraConfig),
        (name, true) if name == "index" || name.starts_with("sharedindex.") => {
            Role::Checked(Format::Index)
        }
        (name, true)
            if name.ends_with(".lock")
                || name.starts_with("index.stash.")
                || name.starts_with("sharedindex_") =>
        {
            Role::Lock
        }
        ("packed-refs", true) => Role::Ref,
        ("shallow", true) => Role::Shallow,
        (name, _) => {
            if !OWN_FOLDERS.contains(&name) {
                return None;
            }
            let beneath: Vec<String> = beneath.iter().map(|name| fold(name)).collect();
            let beneath: Vec<&str> = beneath.iter().map(String::as_str).collect();
            role_beneath(name, &beneath)
        }
    };
    Some(role)
}

/// Whether this git directory is a linked worktree's, going by its place.
pub fn is_linked(git_directory: &Path) -> bool {
    let above = git_directory.parent().and_then(Path::file_name);
    above.is_some_and(|above| is_named(above, "worktrees")) && !git_directory.ends_with(".git")
}

/// A git directory may hold work trees beside these folders.
const OWN_FOLDERS: [&str; 15] = [
    "branches",
    "hooks",
    "info",
    "lfs",
    "logs",
    "modules",
    "objects",
    "rebase-apply",
    "rebase-merge",
    "refs",
    "reftable",
    "remotes",
    "rr-cache",
    "sequencer",
    "worktrees",
];

fn role_beneath(own_folder: &str, beneath: &[&str]) -> Role {
    match (own_folder, beneath) {
        (_, []) => Role::Internal,
        ("hooks", [name]) if name.ends_with(".sample") => Role::SampleHook,
        ("hooks", _) => Role::Hook,
        // Early versions of git defined each remote by a file here, and git still reads them.
        ("remotes" | "branches", _) => Role::Redirection,
        ("refs" | "logs" | "reftable" | "info", [.., name]) if name.ends_with(".lock") => {
            Role::Internal
        }
        ("info", ["grafts"]) => Role::Redirection,
        ("refs", _) | ("info", ["exclude" | "attributes" | "sparse-checkout"]) => Role::Ref,
        ("logs" | "reftable", _) => Role::Record,
        ("objects", _) => role_among_objects(beneath),
        ("lfs", ["objects", _, _, name]) if is_hash(name) => Role::Object,
        ("lfs", ["objects", ..]) => Role::ObjectSupport,
        ("rebase-merge", ["git-rebase-todo"]) => Role::Checked(Format::RebaseList),
        ("rebase-merge", ["strategy"]) => Role::Checked(Format::MergeStrategy),
        ("sequencer", ["opts"]) => Role::Checked(Format::ExtraConfig),
        ("rebase-merge", ["git-rebase-todo.lock"]) | ("sequencer", ["opts.lock"]) => Role::Lock,
        _ => Role::Internal,
    }
}

fn role_among_objects(beneath: &[&str]) -> Role {
    match beneath {
        ["info", "alternates" | "http-alternates"] => Role::Alternates,
        ["pack", name] if name.starts_with("pack-") && !name.ends_with(".keep") => Role::Object,
        [first_byte, rest] if first_byte.len() == 2 && is_hash(rest) => Role::Object,
        _ => Role::ObjectSupport,
    }
}

pub fn is_git_directory(folder: &Path, disk: &impl Disk) -> io::Result<bool> {
    let Some((above, name)) = folder.parent().zip(folder.file_name()) else {
        return Ok(false);
    };
    if is_named(name, ".git") {
        return Ok(true);
    }
    if is_linked(folder)
        && let Some(repository) = above.parent()
        && is_git_directory(repository, disk)?
    {
        return Ok(true);
    }
    has_shape(folder, disk)
}

/// The name by which git recognises a folder of its own, if `name` is one in any letter case.
pub fn as_marker(name: &OsStr) -> Option<&'static str> {
    MARKERS.into_iter().find(|marker| is_named(name, marker))
}

/// Whether git would accept `folder` as a repository, or as the common part of one, by the names in it.
pub fn has_shape(folder: &Path, disk: &impl Disk) -> io::Result<bool> {
    let has = |name| disk.has(&folder.join(name));
    let has_head = has("HEAD")?;
    if has_head && has("commondir")? {
        return Ok(true);
    }
    Ok((has_head || has("worktrees")?) && has("objects")? && has("refs")?)
}

fn is_hash(name: &str) -> bool {
    name.len() >= 38 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Some file systems ignore case, by Unicode's rules: there `ſ` is an `s`.
fn fold(name: &OsStr) -> String {
    let name = name.to_string_lossy();
    if name.is_ascii() {
        name.to_ascii_lowercase()
    } else {
        name.to_uppercase().to_lowercase()
    }
}

/// Whether `name` is `wanted` on a file system that ignores case.
pub fn is_named(name: &OsStr, wanted: &str) -> bool {
    name.eq_ignore_ascii_case(wanted)
        || (!name.is_ascii() && fold(name).eq_ignore_ascii_case(wanted))
}

fn is_any(name: &OsStr, wanted: &[&str]) -> bool {
    wanted.iter().any(|wanted| is_named(name, wanted))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A disk that has only these paths.
    struct Listed(&'static [&'static str]);

    impl Disk for Listed {
        fn has(&self, path: &Path) -> io::Result<bool> {
            Ok(self
                .0
                .iter()
                .any(|listed| path == Path::new("/w").join(listed)))
        }
    }

    const DISK: Listed = Listed(&[
        "bare/HEAD",
        "bare/objects",
        "bare/refs",
        "headless/worktrees",
        "headless/objects",
        "headless/refs",
        ".git/modules/a/b/HEAD",
        ".git/modules/a/b/objects",
        ".git/modules/a/b/refs",
        ".git/refs/remotes/origin/HEAD",
        "docs/HEAD",
    ]);

    #[test]
    fn each_path_has_its_role() {
        let object = "0123456789abcdef0123456789abcdef012345";
        let table = [
            ("src/hooks/pre-commit", Role::Ordinary),
            (".husky/_/pre-commit", Role::Ordinary),
            ("docs/config", Role::Ordinary),
            ("bare/main/src/config", Role::Ordinary),
            (".git", Role::DotGit),
            ("sub/.GIT", Role::DotGit),
            ("bare/.git", Role::DotGit),
            ("bare/main/.git", Role::DotGit),
            (".git/refs/x/.git", Role::Redirection),
            (".git/modules/x/.git", Role::Redirection),
            (".git/index", Role::Checked(Format::Index)),
            (".git/index.lock", Role::Lock),
            (".git/ORIG_HEAD", Role::Internal),
            ("Cargo.lock", Role::Ordinary),
            (".git/HEAD", Role::Head),
            (".git/hooks", Role::Skeleton),
            (".git/hooks/pre-commit", Role::Hook),
            (".git/HOOKſ/pre-commit", Role::Hook),
            (".git/hooks/all/a.sample", Role::Hook),
            (".git/hooks/pre-commit.sample", Role::SampleHook),
            ("bare/hooks/update", Role::Hook),
            ("headless/config", Role::Checked(Format::Config)),
            (".git/config.lock", Role::Lock),
            (".git/commondir", Role::Redirection),
            (".git/remotes/origin", Role::Redirection),
            (".git/refs/remotes/origin/config", Role::Ref),
            (".git/refs/heads/main.lock", Role::Internal),
            (".git/modules/a/b/hooks/pre-push", Role::Hook),
            (".git/modules/a/b/config", Role::Checked(Format::Config)),
            (".git/modules/a/c/config", Role::Internal),
            (
                ".git/worktrees/x/commondir",
                Role::Checked(Format::CommonDir),
            ),
            (".git/worktrees/x/config", Role::Redirection),
            (
                ".git/worktrees/x/config.worktree",
                Role::Checked(Format::ExtraConfig),
            ),
            (
                ".git/worktrees/x/rebase-merge/git-rebase-todo",
                Role::Checked(Format::RebaseList),
            ),
            (&format!(".git/objects/ab/{object}"), Role::Object),
            (".git/objects/ab/tmp_obj_x", Role::ObjectSupport),
            (".git/objects/pack/pack-1.idx", Role::Object),
            (".git/objects/pack/pack-1.keep", Role::ObjectSupport),
            (".git/objects/info/alternates", Role::Alternates),
            (&format!(".git/lfs/objects/01/23/{object}"), Role::Object),
        ];
        for (path, expected) in table {
            let position = locate(&Path::new("/w").join(path), true, &DISK).unwrap();
            assert_eq!(position.role, expected, "{path}");
        }
    }
}
