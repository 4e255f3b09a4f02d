//! Which of the user's settings git gets inside. A key that is not listed here stays outside.

use super::config::Setting;

/// What a key's value is, which decides how it is carried.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Plain,
    /// A shell command.
    Command,
    /// The path of a file that git reads as it is.
    File,
    /// The path of an attributes file.
    Attributes,
    /// The path of a folder of hooks.
    Hooks,
}

/// A section, where `.*` stands for any subsection, and the names in it.
#[rustfmt::skip]
const KEYS: &[(Kind, &str, &str)] = &[
    // Who commits.
    (Kind::Plain, "user", "name email useconfigonly"),
    (Kind::Plain, "author", "name email"),
    (Kind::Plain, "committer", "name email"),
    // What a commit holds.
    (Kind::File, "core", "excludesfile"),
    (Kind::Attributes, "core", "attributesfile"),
    (Kind::Hooks, "core", "hookspath"),
    (Kind::Plain, "core", "autocrlf eol safecrlf checkroundtripencoding filemode symlinks ignorecase"),
    (Kind::Plain, "core", "precomposeunicode protecthfs protectntfs whitespace commentchar commentstring"),
    (Kind::Plain, "attr", "tree"),
    (Kind::Plain, "i18n", "commitencoding logoutputencoding"),
    (Kind::Command, "filter.*", "clean smudge process"),
    (Kind::Plain, "filter.*", "required"),
    (Kind::Plain, "lfs", "storage fetchinclude fetchexclude setlockablereadonly"),
    (Kind::Command, "lfs.*", "clean smudge"),
    (Kind::Plain, "lfs.*", "priority"),
    (Kind::Plain, "commit", "cleanup status verbose"),
    (Kind::File, "commit", "template"),
    (Kind::Plain, "apply", "whitespace ignorewhitespace"),
    (Kind::Plain, "am", "keepcr threeway messageid"),
    // What a merge gives.
    (Kind::Command, "merge.*", "driver"),
    (Kind::Plain, "merge.*", "recursive"),
    (Kind::Plain, "merge", "autostash branchdesc conflictstyle default directoryrenames ff log renamelimit"),
    (Kind::Plain, "merge", "renames renormalize suppressdest verifysignatures"),
    (Kind::Plain, "diff", "algorithm ignoresubmodules indentheuristic renamelimit renames"),
    (Kind::Plain, "rerere", "autoupdate enabled"),
    // The user's way of working.
    (Kind::Plain, "init", "defaultbranch defaultobjectformat defaultrefformat"),
    (Kind::Plain, "branch", "autosetupmerge autosetuprebase sort"),
    (Kind::Plain, "checkout", "defaultremote guess"),
    (Kind::Plain, "clone", "defaultremotename"),
    (Kind::Plain, "fetch", "prune prunetags recursesubmodules"),
    (Kind::Plain, "pull", "ff rebase octopus twohead"),
    (Kind::Plain, "push", "autosetupremote default followtags recursesubmodules useforceifincludes"),
    (Kind::Plain, "rebase", "autosquash autostash backend forkpoint missingcommitscheck rebasemerges updaterefs"),
    (Kind::Plain, "revert", "reference"),
    (Kind::Plain, "status", "showuntrackedfiles"),
    (Kind::Plain, "submodule", "recurse"),
    (Kind::Plain, "tag", "sort"),
    (Kind::Plain, "safe", "barerepository directory"),
];

/// Parts of an argument which announce that a secret follows, or is fetched.
const SECRET_WORDS: [&str; 6] = ["pass", "token", "secret", "key", "auth", "credential"];
/// An argument that is longer, or has more digits, may be a token.
const MAX_WORD_BYTES: usize = 24;
const MAX_WORD_DIGITS: usize = 2;

pub fn kind(setting: &Setting) -> Option<Kind> {
    let is_listed = |section: &str, names: &str| {
        let in_section = match setting.subsection {
            Some(_) => section.strip_suffix(".*") == Some(&setting.section),
            None => section == setting.section,
        };
        in_section && names.split(' ').any(|name| name == setting.name)
    };
    let row = KEYS.iter().find(|row| is_listed(row.1, row.2))?;
    Some(row.0)
}

/// Whether a command is only a program with options, words and paths. Any other may hold a secret, as
/// `sed s/SECRET/hidden/` and `openssl enc -k SECRET` do.
pub fn is_plain_command(command: &[u8]) -> bool {
    let Ok(command) = str::from_utf8(command) else {
        return false;
    };
    let mut words = command
        .split_whitespace()
        .map(|word| word.trim_matches(['"', '\'']));
    words.next().is_none_or(is_path) && words.all(is_plain_argument)
}

fn is_path(word: &str) -> bool {
    word.chars()
        .all(|letter| letter.is_alphanumeric() || "/~$._-+".contains(letter))
}

fn is_plain_argument(word: &str) -> bool {
    let lower_case = word.to_ascii_lowercase();
    if lower_case == "-k" || SECRET_WORDS.iter().any(|part| lower_case.contains(part)) {
        return false;
    }
    if ["/", "./", "~/"].iter().any(|top| word.starts_with(top)) {
        return is_path(word);
    }
    let is_word = word
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_.%=".contains(&byte));
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    is_word && word.len() <= MAX_WORD_BYTES && digits <= MAX_WORD_DIGITS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commands_without_room_for_a_secret_are_plain() {
        for (command, expected) in [
            ("git-lfs clean -- %f", true),
            ("\"/usr/bin/git-crypt\" smudge", true),
            ("/opt/py/bin/python3 -m nbstripout", true),
            ("mergiraf merge --git %O %A %B -s %S -p %P", true),
            ("sed s/swordfish/hidden/", false),
            ("openssl enc -k swordfish", false),
            ("scrub --token=abc", false),
            ("API=abc scrub", false),
            ("scrub https://me:abc@host.test", false),
            ("scrub $(cat /a/b)", false),
            ("scrub 0f3a9c41d7", false),
        ] {
            assert_eq!(is_plain_command(command.as_bytes()), expected, "{command}");
        }
    }
}
