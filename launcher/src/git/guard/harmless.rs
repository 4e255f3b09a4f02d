//! The settings that an agent may add, change and remove. Any setting that is not listed here is the user's alone.

use crate::git::config::Setting;

/// Keys that start no program, whatever their value. `*` stands for any subsection.
const KEYS: &[(&str, &str)] = &[
    ("author", "email name"),
    ("blame", "ignorerevsfile markignoredlines"),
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
    ("extensions", "relativeworktrees worktreeconfig"),
    ("feature", "manyfiles"),
    ("fetch", "prune prunetags"),
    ("gc", "autodetach writecommitgraph"),
    ("http", "postbuffer version"),
    ("index", "sparse version"),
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
    (
        "options",
        "allow-rerere-auto default-msg-cleanup drop-redundant-commits keep-redundant-commits strategy-option",
    ),
    ("pull", "ff rebase"),
    ("push", "autosetupremote default followtags"),
    ("rebase", "autosquash autostash updaterefs"),
    (
        "remote.*",
        "fetch gh-resolved partialclonefilter promisor prune tagopt",
    ),
    ("receive", "denydeletes denynonfastforwards"),
    ("rerere", "autoupdate enabled"),
    ("status", "branch short showuntrackedfiles"),
    ("submodule", "active fetchjobs recurse"),
    ("submodule.*", "active branch ignore shallow"),
    ("tag", "sort"),
    (
        "uploadpack",
        "allowanysha1inwant allowfilter allowreachablesha1inwant",
    ),
    ("user", "email name useconfigonly"),
];

/// Any other strategy is the name of a program.
const MERGE_STRATEGIES: &str = "ort recursive resolve octopus ours subtree";

/// How far a setting can be left to an agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Harmless,
    /// It starts no program, but in a repository of the user's it would overrule a choice that matters to them.
    HarmlessInOwnRepository,
    /// It says where a remote is, or what a push to it does.
    Remote,
    /// It names the remote of a branch.
    Upstream,
    WorkTree,
    /// It decides how the index is read.
    ObjectFormat,
    Forbidden,
}

pub fn classify(setting: &Setting) -> Class {
    let section = match setting.subsection {
        Some(_) => format!("{}.*", setting.section),
        None => setting.section.clone(),
    };
    let value = setting.value.as_deref().unwrap_or(b"true");
    let is_off = is_among(&value.to_ascii_lowercase(), "false no off 0");
    let (class, is_acceptable) = match (section.as_str(), setting.name.as_str()) {
        ("advice" | "color" | "color.*", _) => (Class::Harmless, true),
        ("remote.*", "url" | "pushurl") => (Class::Remote, is_built_in_remote(value)),
        ("remote.*", "mirror" | "push") => (Class::Remote, true),
        ("branch.*", "remote" | "pushremote") => (Class::Upstream, is_built_in_remote(value)),
        ("submodule.*", "url") | ("extensions", "partialclone") => {
            (Class::Harmless, is_built_in_remote(value))
        }
        ("remote", "pushdefault") => (Class::HarmlessInOwnRepository, is_built_in_remote(value)),
        ("commit" | "tag", "gpgsign") => (Class::HarmlessInOwnRepository, is_off),
        ("receive", "denycurrentbranch") => (Class::HarmlessInOwnRepository, true),
        ("extensions", "objectformat") => (Class::ObjectFormat, true),
        ("core", "fsmonitor") | ("gc", "auto") => (Class::Harmless, is_off),
        ("core", "worktree") => (Class::WorkTree, true),
        ("submodule.*", "update") => (
            Class::Harmless,
            is_among(value, "checkout rebase merge none"),
        ),
        ("extensions", "refstorage") => (Class::Harmless, is_among(value, "files reftable")),
        ("options", "strategy") => (Class::Harmless, is_merge_strategy(value)),
        (section, name) => (Class::Harmless, is_listed(section, name)),
    };
    if is_acceptable {
        class
    } else {
        Class::Forbidden
    }
}

fn is_listed(section: &str, name: &str) -> bool {
    KEYS.iter()
        .any(|&(listed, names)| listed == section && is_among(name.as_bytes(), names))
}

/// Whether git handles this remote's name or URL itself. It hands any other to a program named after the scheme.
fn is_built_in_remote(value: &[u8]) -> bool {
    let value = String::from_utf8_lossy(value);
    let is_built_in = match value.split_once(':') {
        Some((scheme, rest)) if rest.starts_with("//") => {
            is_among(scheme.as_bytes(), "https http ssh git file")
        }
        Some((_, rest)) => !rest.starts_with(':'),
        None => true,
    };
    let could_be_an_option = value.starts_with('-') || value.contains("://-");
    is_built_in && !could_be_an_option && !value.contains(char::is_control)
}

pub fn is_merge_strategy(name: &[u8]) -> bool {
    is_among(name, MERGE_STRATEGIES)
}

fn is_among(word: &[u8], words: &str) -> bool {
    words.split(' ').any(|listed| listed.as_bytes() == word)
}
