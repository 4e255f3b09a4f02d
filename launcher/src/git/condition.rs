//! The conditions of `includeIf`.

use std::path::{Path, PathBuf};

use super::{
    config::{self, Setting},
    files::{self, as_path},
    layout::common_directory,
    pattern::matches,
};

const REMOTE_URL: &[u8] = b"hasconfig:remote.*.url:";

/// A condition that means the same in any file and under any home.
pub struct Condition(pub Vec<u8>);

impl Condition {
    /// `folder` holds the file in which `text` was found.
    pub fn new(text: &[u8], folder: &Path, home: &Path) -> Self {
        let Some((kind, pattern)) = directory_pattern(text) else {
            return Self(text.to_vec());
        };
        let (base, rest) = match pattern {
            [b'~', b'/', rest @ ..] => (home, rest),
            [b'.', b'/', rest @ ..] => (folder, rest),
            _ => return Self(text.to_vec()),
        };
        Self([kind, &escaped(&base.join("")), rest].concat())
    }

    /// The conditions that hold in the repository at `common` and in its linked worktrees.
    pub fn for_repository(common: &Path) -> [Self; 2] {
        [&b""[..], b"/worktrees/*"].map(|end| Self([b"gitdir:", &*escaped(common), end].concat()))
    }

    /// The conditions that hold in each git directory at or beneath `folder`.
    pub fn for_folder(folder: &Path) -> [Self; 2] {
        [folder, &folder.join("")].map(|path| Self([b"gitdir:", &*escaped(path)].concat()))
    }

    /// The setting that includes `file` under this condition.
    pub fn include(self, file: &Path) -> Setting {
        Setting {
            subsection: Some(self.0),
            ..Setting::with_path("includeif", "path", file)
        }
    }

    /// Whether the condition holds now for this git directory.
    pub fn holds(&self, git_directory: &Path) -> bool {
        if let Some(pattern) = self.0.strip_prefix(REMOTE_URL) {
            let settings = config::read(&common_directory(git_directory).join("config"));
            return settings
                .into_iter()
                .filter(|setting| setting.section == "remote" && setting.name == "url")
                .filter_map(|setting| setting.value)
                .any(|url| matches(pattern, &url));
        }
        if let Some(pattern) = self.0.strip_prefix(b"onbranch:") {
            let head = files::read(&git_directory.join("HEAD")).unwrap_or_default();
            let branch = head.trim_ascii_end().strip_prefix(b"ref: refs/heads/");
            return branch.is_some_and(|branch| matches(&with_all_beneath(pattern), branch));
        }
        let Some((kind, pattern)) = directory_pattern(&self.0) else {
            return false;
        };
        let mut pattern = with_all_beneath(pattern);
        if !pattern.starts_with(b"/") {
            pattern = [b"**/", &*pattern].concat();
        }
        let mut path = git_directory.as_os_str().as_encoded_bytes().to_vec();
        if kind == b"gitdir/i:" {
            pattern.make_ascii_lowercase();
            path.make_ascii_lowercase();
        }
        matches(&pattern, &path)
    }

    /// Whether `text` is a condition on the git directory's path that is false for this one, under any home.
    pub fn rules_out(text: &[u8], git_directory: &Path) -> bool {
        match directory_pattern(text) {
            None | Some((_, [b'~' | b'.', b'/', ..])) => false,
            Some(_) => !Self(text.to_vec()).holds(git_directory),
        }
    }

    /// Whether the condition could come to hold for a repository in one of `folders`.
    pub fn may_hold(&self, folders: &[&Path]) -> bool {
        let Some((_, pattern @ [b'/', ..])) = directory_pattern(&self.0) else {
            return true;
        };
        let pattern = pattern.to_ascii_lowercase();
        let fixed: PathBuf = as_path(&pattern)
            .iter()
            .take_while(|name| !name.as_encoded_bytes().iter().any(is_special))
            .collect();
        folders.iter().any(|folder| {
            let folder = PathBuf::from(folder.as_os_str().to_ascii_lowercase());
            folder.starts_with(&fixed) || fixed.starts_with(&folder)
        })
    }

    /// Whether the condition names a URL with a password or token.
    pub fn has_login(&self) -> bool {
        let url = self.0.strip_prefix(REMOTE_URL).unwrap_or_default();
        url.starts_with(b"http") && url.contains(&b'@')
    }
}

/// The keyword and the pattern of a condition on the git directory.
fn directory_pattern(text: &[u8]) -> Option<(&[u8], &[u8])> {
    [&b"gitdir:"[..], b"gitdir/i:"]
        .into_iter()
        .find_map(|kind| Some((kind, text.strip_prefix(kind)?)))
}

fn with_all_beneath(pattern: &[u8]) -> Vec<u8> {
    if pattern.ends_with(b"/") {
        [pattern, b"**"].concat()
    } else {
        pattern.to_vec()
    }
}

fn is_special(byte: &u8) -> bool {
    b"*?[\\\n".contains(byte)
}

/// The pattern that matches `path`.
fn escaped(path: &Path) -> Vec<u8> {
    let mut pattern = Vec::new();
    for &byte in path.as_os_str().as_encoded_bytes() {
        match byte {
            // A section's header cannot hold a line end.
            b'\n' => pattern.push(b'?'),
            _ if is_special(&byte) => pattern.extend([b'\\', byte]),
            _ => pattern.push(byte),
        }
    }
    pattern
}
