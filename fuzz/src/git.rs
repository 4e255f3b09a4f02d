use std::path::{Component, Path, PathBuf};

use acpack_launcher::git::{
    config::{self, Setting},
    guard::{Format, Surroundings, check},
    pattern,
};

/// Settings read the same once they are written out again.
pub fn git_config(input: &[u8]) -> Option<()> {
    let settings = config::parse(input)?;
    assert_eq!(config::parse(&config::to_text(&settings)), Some(settings));
    Some(())
}

/// A repository of the user's, on a disk that has nothing.
struct UsersRepository;

impl Surroundings for UsersRepository {
    fn path(&self) -> &Path {
        Path::new("/absent/.git/config")
    }
    fn workspace(&self) -> &Path {
        Path::new("/absent")
    }
    fn is_guarded(&self, path: &Path) -> bool {
        path.starts_with("/absent")
    }
    fn is_unguarded_and_writable(&self, _: &Path) -> bool {
        false
    }
    fn is_agents(&self) -> bool {
        false
    }
    fn is_included_remote(&self, _: &[u8]) -> bool {
        false
    }
    fn holding_repository(&self, _: &Path) -> Option<PathBuf> {
        None
    }
    fn agent_added(&self, _: &Setting) -> bool {
        false
    }
}

/// The user's configuration, a form feed, and the agent's. A change that the guard accepts leaves the settings that
/// are known to run programs, and the URLs of the user's remotes, exactly as they were.
pub fn git_guard(input: &[u8]) -> Option<()> {
    let form_feed = input.iter().position(|&byte| byte == 0x0c)?;
    let (old, new) = (&input[..form_feed], &input[form_feed + 1..]);
    let approved = check(Format::Config, old, new, &UsersRepository).ok()?;
    let settings = |text| config::parse(text).map(Vec::into_iter);
    let is_url = |setting: &Setting| setting.section == "remote" && setting.name.ends_with("url");
    let users_remotes: Vec<_> = settings(old)?
        .filter(is_url)
        .map(|setting| setting.subsection)
        .collect();
    let matters = |setting: &Setting| {
        let runs_a_program = [
            "alias",
            "filter",
            "include",
            "includeif",
            "credential",
            "url",
        ]
        .contains(&&*setting.section)
            || (setting.section == "core"
                && ["pager", "editor", "hookspath", "sshcommand"].contains(&&*setting.name));
        runs_a_program || (is_url(setting) && users_remotes.contains(&setting.subsection))
    };
    assert!(
        settings(old)?
            .filter(matters)
            .eq(settings(&approved.bytes).unwrap().filter(matters))
    );
    Some(())
}

/// An index that the guard accepts is published as it is, and in the plain format shows no way into `.git`.
pub fn git_index(input: &[u8]) -> Option<()> {
    let approved = check(Format::Index, b"", input, &UsersRepository).ok()?;
    assert_eq!(approved.bytes, input);
    let has_plain_entry =
        input.get(4..12)? == [0, 0, 0, 2, 0, 0, 0, 1] && input.get(72)? & 0x40 == 0;
    has_plain_entry
        .then(|| assert!(!input[74..].starts_with(b".git/") && !input[74..].starts_with(b"../")))
}

/// Each command of a rebase's list that the guard accepts fails outside the sandbox, and stays as it is from then on.
pub fn git_rebase(input: &[u8]) -> Option<()> {
    let confine = |list| {
        check(Format::RebaseList, b"", list, &UsersRepository)
            .unwrap()
            .bytes
    };
    let list = confine(input);
    assert_eq!(confine(&list), list);
    for line in String::from_utf8_lossy(&list).split('\n') {
        let mut words = line.split_ascii_whitespace();
        if matches!(words.next(), Some("exec" | "x")) {
            let start: Vec<&str> = words.take(6).collect();
            assert_eq!(start.join(" "), r#"test -n "$ACPACK_ROOT" || exit 1;"#);
        }
    }
    (list != input).then_some(())
}

/// Where there is no repository to name, a `.git` file that the guard accepts leads into a `.git` folder.
pub fn git_pointer(input: &[u8]) -> Option<()> {
    let approved = check(Format::GitFile, b"", input, &UsersRepository).ok()?;
    let text = String::from_utf8_lossy(&approved.bytes);
    let mut steps = Path::new(text.strip_prefix("gitdir: ")?).components();
    let first_name = steps.find(|step| *step != Component::ParentDir);
    assert_eq!(first_name, Some(Component::Normal(".git".as_ref())));
    Some(())
}

/// A pattern, a line feed and a text match just when trying every way finds one.
pub fn git_patterns(input: &[u8]) -> Option<()> {
    fn backtrack(pattern: &[u8], text: &[u8]) -> bool {
        let skips = |rest, fits: fn(&[u8]) -> bool| {
            (0..=text.len()).any(|length| fits(&text[..length]) && backtrack(rest, &text[length..]))
        };
        match (pattern, text) {
            ([b'*', b'*', b'/', rest @ ..], _) => {
                skips(rest, |part| part.last().is_none_or(|&last| last == b'/'))
            }
            ([b'*', b'*', rest @ ..], _) => skips(rest, |_| true),
            ([b'*', rest @ ..], _) => skips(rest, |part| !part.contains(&b'/')),
            ([b'?', rest @ ..], [byte, text @ ..]) => *byte != b'/' && backtrack(rest, text),
            ([symbol, rest @ ..], [byte, text @ ..]) => symbol == byte && backtrack(rest, text),
            _ => pattern.is_empty() && text.is_empty(),
        }
    }
    let (pattern, text) = str::from_utf8(input).ok()?.split_once('\n')?;
    let matched = pattern::matches(pattern.as_bytes(), text.as_bytes());
    let is_small = pattern.matches('*').count() <= 5 && text.len() <= 24;
    is_small.then(|| assert_eq!(matched, backtrack(pattern.as_bytes(), text.as_bytes())))
}
