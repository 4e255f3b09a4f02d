//! What may be written into each of the files whose content can make git run a program.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::{
    harmless::{Class, classify, is_merge_strategy},
    index,
    role::Format,
    settings::check_change,
    surroundings::Surroundings,
};
use crate::git::{
    config::{self, Setting},
    files::{after_climb, without_links},
    layout::{common_directory, gitfile_target, pointer_target},
};

/// What goes before each command that the agent adds to a rebase. Only the sandbox has this variable.
const ONLY_INSIDE: &[u8] = b"test -n \"$ACPACK_ROOT\" || exit 1; ";

#[derive(Default)]
pub struct Approved {
    /// What to write. It means to git inside what the agent's own bytes would have meant.
    pub bytes: Vec<u8>,
    /// The repository that a `.git` file leads to. If the agent takes that away, the file must stop leading there.
    pub depends_on: Option<PathBuf>,
    /// The settings of the new file that are the agent's.
    pub settings: Vec<Setting>,
}

impl Approved {
    fn of(bytes: impl Into<Vec<u8>>) -> Self {
        Self {
            bytes: bytes.into(),
            ..Self::default()
        }
    }
}

/// `old` is empty for a new file. The error is the reason, for the user.
pub fn check(
    format: Format,
    old: &[u8],
    new: &[u8],
    around: &impl Surroundings,
) -> Result<Approved, String> {
    match format {
        Format::Config | Format::ExtraConfig => {
            let settings = check_change(old, new, format == Format::Config, around)?;
            Ok(Approved {
                settings,
                ..Approved::of(new)
            })
        }
        _ if new == old => Ok(Approved::of(new)),
        Format::Index => {
            index::check_paths(new, hash_bytes(around.path()))?;
            Ok(Approved::of(new))
        }
        Format::GitFile => check_gitfile(old, new, around),
        Format::CommonDir if pointer_target(new) == "../.." => Ok(Approved::of(new)),
        Format::CommonDir => Err("it would point a worktree at another repository".into()),
        Format::RebaseList => Ok(Approved::of(confine_commands(old, new))),
        Format::MergeStrategy if is_merge_strategy(new.strip_suffix(b"\n").unwrap_or(new)) => {
            Ok(Approved::of(new))
        }
        Format::MergeStrategy => {
            Err("it names a merge program, which your next git rebase would run".into())
        }
    }
}

/// The settings of a new configuration file that need no further check, so that a copied repository keeps those.
pub fn harmless_part(text: &[u8]) -> Vec<u8> {
    let mut settings = config::parse(text).unwrap_or_default();
    settings.retain(|setting| !matches!(classify(setting), Class::Forbidden | Class::WorkTree));
    config::to_text(&settings)
}

/// The length of an object's hash in the repository of this index.
fn hash_bytes(index: &Path) -> usize {
    let own_directory = index.with_file_name("");
    let settings = config::read(&common_directory(&own_directory).join("config"));
    let format = config::last_value(&settings, "extensions", "objectformat");
    if format == Some(b"sha256") { 32 } else { 20 }
}

fn check_gitfile(old: &[u8], new: &[u8], around: &impl Surroundings) -> Result<Approved, String> {
    let folder = around.path().with_file_name("");
    let resolve = |text| without_links(&folder, gitfile_target(text)?);
    let resolved = resolve(new);
    let in_use = resolve(old).filter(|directory| directory.join("HEAD").exists());
    if in_use.is_some() && in_use != resolved && !around.is_agents() {
        return Err("the agent may not point a work tree of yours at another git directory".into());
    }
    let Some(target) = gitfile_target(new) else {
        // Git takes it for no pointer at all.
        return Ok(Approved::of(new));
    };
    let Some(resolved) = resolved.filter(|directory| around.is_guarded(directory)) else {
        return Err(
            "it would lead git through a link, or to a folder where the agent can plant hooks"
                .into(),
        );
    };
    if only_climbs_to_a_git_directory(target) {
        return Ok(Approved::of(new));
    }
    let Some(repository) = around.holding_repository(&resolved) else {
        return Err(
            "it names no repository, so one could later be put there through a link".into(),
        );
    };
    // Any other relative path would lead elsewhere once its folder has been moved.
    let bytes = [b"gitdir: ", resolved.as_os_str().as_encoded_bytes(), b"\n"].concat();
    Ok(Approved {
        bytes,
        depends_on: Some(repository),
        settings: Vec::new(),
    })
}

/// Whether `target` has the form of a submodule's, `../../.git/modules/NAME`. No link can appear on such a path.
fn only_climbs_to_a_git_directory(target: &Path) -> bool {
    after_climb(target)
        .is_some_and(|rest| rest.starts_with(".git/modules") || rest.starts_with(".git/worktrees"))
}

/// The list of a rebase, in which each new `exec` runs its command inside the sandbox and only fails outside.
fn confine_commands(old: &[u8], new: &[u8]) -> Vec<u8> {
    let is_line_feed = |byte: &u8| *byte == b'\n';
    let already_there: HashSet<&[u8]> = old.split(is_line_feed).collect();
    let confine = |line: &[u8]| match command_of(line) {
        Some(command) if !already_there.contains(line) && !command.starts_with(ONLY_INSIDE) => {
            [b"exec ", ONLY_INSIDE, command].concat()
        }
        _ => line.to_vec(),
    };
    let lines: Vec<Vec<u8>> = new.split(is_line_feed).map(confine).collect();
    lines.join(&b'\n')
}

/// The shell command of a line that begins with `exec` or `x`.
fn command_of(line: &[u8]) -> Option<&[u8]> {
    let line = line.trim_ascii_start();
    let rest = line
        .strip_prefix(b"exec")
        .or_else(|| line.strip_prefix(b"x"))?;
    Some(rest.trim_ascii_start())
}
