//! The patterns of `--protect`, which are written as in `.gitignore`.

use std::path::Path;

use globset::{Glob, GlobBuilder, GlobSet};

const MAX_PATTERNS: usize = 1000;

pub struct ProtectPatterns(GlobSet);

impl ProtectPatterns {
    /// The error names the pattern and what is wrong with it.
    pub fn new(patterns: &[String]) -> Result<Self, String> {
        if patterns.len() > MAX_PATTERNS {
            return Err(format!("takes at most {MAX_PATTERNS} patterns"));
        }
        let mut set = GlobSet::builder();
        for pattern in patterns {
            set.add(glob(pattern).map_err(|problem| format!("{pattern:?}: {problem}"))?);
        }
        set.build().map(Self).map_err(|cause| cause.to_string())
    }

    /// Whether a pattern matches `relative`, which starts at the workspace, or a folder above it.
    pub fn cover(&self, relative: &Path) -> bool {
        let mut paths = relative
            .ancestors()
            .filter(|path| !path.as_os_str().is_empty());
        !self.0.is_empty() && paths.any(|path| self.0.is_match(path))
    }
}

fn glob(pattern: &str) -> Result<Glob, String> {
    // A final slash would leave the name open to a file or a link, so it makes no difference here.
    let pattern = pattern.trim().trim_end_matches('/');
    if pattern.starts_with('!') {
        return Err("a pattern cannot be negated".into());
    }
    let is_anchored = pattern.contains('/');
    let relative = pattern.trim_start_matches("./").trim_start_matches('/');
    if pattern.starts_with("~/")
        || relative
            .split('/')
            .any(|name| ["", ".", ".."].contains(&name))
    {
        return Err("write a path inside the workspace, starting from its top folder".into());
    }
    let whole = if is_anchored {
        relative.to_owned()
    } else {
        format!("**/{relative}")
    };
    // Some file systems ignore case, and there another spelling names the same file.
    let glob = GlobBuilder::new(&whole)
        .literal_separator(true)
        .case_insensitive(true)
        .build();
    glob.map_err(|cause| cause.kind().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_gitignore() {
        let table = [
            (".env", ".env", true),
            (".env", "a/b/.env", true),
            (".env", ".ENV", true),
            (".env", ".env.example", false),
            ("/.env", "a/.env", false),
            ("./.env", "a/.env", false),
            (".vscode/", "a/.vscode/tasks.json", true),
            (".github/workflows", ".github/workflows/a/ci.yml", true),
            (".github/workflows", ".github", false),
            (".github/workflows", "a/.github/workflows", false),
            ("*.pem", "keys/a.pem", true),
            ("keys/*.pem", "keys/old/a.pem", false),
            ("**/.idea/*.xml", "a/.idea/b.xml", true),
            (" Makefile\r", "Makefile", true),
        ];
        for (pattern, path, expected) in table {
            let patterns = ProtectPatterns::new(&[pattern.into()]).unwrap();
            assert_eq!(
                patterns.cover(path.as_ref()),
                expected,
                "{pattern} on {path}"
            );
        }
    }

    #[test]
    fn a_pattern_that_could_match_nothing_is_refused() {
        for pattern in ["", "/", ".", "../a", "a/../b", "a//b", "~/a", "!a", "a[b"] {
            assert!(
                ProtectPatterns::new(&[pattern.into()]).is_err(),
                "{pattern}"
            );
        }
    }
}
