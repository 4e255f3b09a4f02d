//! What an agent may leave behind. Anything not listed here is set aside.

use std::path::Path;

use super::{
    config::Setting,
    files::{as_path, without_links},
    layout::{git_directory, gitfile_target, linking_repository, pointer_target},
    roots::Roots,
};

/// Keys that start no program, whatever their value. `*` stands for any subsection.
const KEYS: &[(&str, &str)] = &[
    ("author", "email name"),
    ("branch", "autosetupmerge autosetuprebase sort"),
    (
        "branch.*",
        "description gh-merge-base github-pr-owner-number merge rebase vscode-merge-base",
    ),
    ("commit", "cleanup verbose"),
    ("committer", "email name"),
    (
        "core",
        "abbrev autocrlf bare commitgraph compression eol filemode ignorecase logallrefupdates longpaths",
    ),
    (
        "core",
        "precomposeunicode preloadindex quotepath repositoryformatversion safecrlf sharedrepository",
    ),
    (
        "core",
        "sparsecheckout sparsecheckoutcone symlinks untrackedcache whitespace",
    ),
    (
        "diff",
        "algorithm colormoved mnemonicprefix noprefix renamelimit renames",
    ),
    (
        "extensions",
        "objectformat relativeworktrees worktreeconfig",
    ),
    ("feature", "manyfiles"),
    ("fetch", "prune prunetags"),
    ("gc", "auto autodetach"),
    ("http", "postbuffer version"),
    ("index", "sparse threads version"),
    ("init", "defaultbranch"),
    ("lfs", "repositoryformatversion"),
    ("lfs.*", "access locksverify"),
    ("log", "date decorate"),
    ("maintenance", "auto"),
    ("merge", "conflictstyle ff renamelimit"),
    // Those of an unfinished cherry-pick or revert.
    (
        "options",
        "allow-empty allow-empty-message allow-ff edit mainline no-commit record-origin signoff",
    ),
    ("pull", "ff rebase"),
    ("push", "autosetupremote default followtags"),
    ("rebase", "autosquash autostash updaterefs"),
    (
        "remote.*",
        "fetch gh-resolved mirror partialclonefilter promisor prune push tagopt",
    ),
    ("rerere", "autoupdate enabled"),
    ("status", "branch short showuntrackedfiles"),
    ("submodule", "active"),
    ("submodule.*", "active branch ignore shallow"),
    ("tag", "sort"),
    ("user", "email name useconfigonly"),
];

/// Every command of a rebase's list but `exec`.
const REBASE_COMMANDS: &str = "pick p reword r edit e squash s fixup f drop d break b label l reset t merge m \
    update-ref u noop revert";
/// Any other strategy is the name of a program.
const MERGE_STRATEGIES: &str = "ort recursive resolve octopus ours subtree";

fn is_among(word: &[u8], words: &str) -> bool {
    words.split(' ').any(|listed| listed.as_bytes() == word)
}

/// Judges a setting of the git directory `folder`.
pub fn setting(setting: &Setting, folder: &Path, roots: &Roots) -> bool {
    let section = format!(
        "{}{}",
        setting.section,
        if setting.subsection.is_some() {
            ".*"
        } else {
            ""
        }
    );
    let value = setting.value.as_deref().unwrap_or(b"true");
    match (&*section, &*setting.name) {
        ("advice" | "color" | "color.*", _) => true,
        ("remote.*", "url" | "pushurl") | ("submodule.*", "url") => remote(value),
        ("branch.*", "remote" | "pushremote")
        | ("remote", "pushdefault")
        | ("extensions", "partialclone") => remote(value),
        ("commit" | "tag", "gpgsign") | ("core", "fsmonitor") => {
            is_among(&value.to_ascii_lowercase(), "false no off 0")
        }
        ("submodule.*", "update") => is_among(value, "checkout rebase merge none"),
        ("extensions", "refstorage") => is_among(value, "files reftable"),
        ("options", "strategy") => is_among(value, MERGE_STRATEGIES),
        // Agents keep checkpoints of the workspace in such a repository.
        ("core", "worktree")
            if folder.starts_with(&roots.home) && as_path(value) == roots.workspace =>
        {
            true
        }
        // Pointed at any other folder, the next checkout would write the agent's files there.
        ("core", "worktree") => {
            without_links(folder, as_path(value))
                .and_then(|tree| git_directory(&tree))
                .as_deref()
                == Some(folder)
        }
        (_, name) => KEYS
            .iter()
            .any(|&(listed, names)| listed == section && is_among(name.as_bytes(), names)),
    }
}

/// A remote's name or URL that git handles itself. It hands any other to a program named after the scheme.
fn remote(value: &[u8]) -> bool {
    let value = String::from_utf8_lossy(value);
    let built_in = match value.split_once(':') {
        Some((scheme, rest)) if rest.starts_with("//") => {
            is_among(scheme.as_bytes(), "https http ssh git file")
        }
        Some((_, rest)) => !rest.starts_with(':'),
        None => true,
    };
    built_in
        && !value.starts_with('-')
        && !value.contains("://-")
        && !value.contains(char::is_control)
}

pub fn rebase_line(line: &[u8]) -> bool {
    let command = line
        .split(|byte| b" \t\r\n".contains(byte))
        .find(|word| !word.is_empty());
    command.is_none_or(|command| command.starts_with(b"#") || is_among(command, REBASE_COMMANDS))
}

pub fn merge_strategy(text: &[u8]) -> bool {
    is_among(text.strip_suffix(b"\n").unwrap_or(text), MERGE_STRATEGIES)
}

/// A `.git` file in `folder` that leads nowhere, or to a place that is audited too.
pub fn gitfile(text: &[u8], folder: &Path, roots: &Roots) -> bool {
    gitfile_target(text).is_none_or(|target| {
        without_links(folder, target).is_some_and(|target| roots.hold(&target))
    })
}

/// The `commondir` that `git worktree add` writes into `folder`.
pub fn commondir(text: &[u8], folder: &Path) -> bool {
    linking_repository(folder)
        .is_some_and(|own| without_links(folder, pointer_target(text)).as_deref() == Some(own))
}
