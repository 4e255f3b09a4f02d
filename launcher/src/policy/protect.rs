//! The patterns of `--protect`, which are written as in `.gitignore`.

use std::path::Path;

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

pub const FROM_THE_TOP: &str = "write a path inside the workspace, starting from its top folder";
const MAX_PATTERNS: usize = 1000;

pub struct ProtectPatterns {
    paths: GlobSet,
    /// The folders that the patterns name on the way to their last name.
    folders: GlobSet,
}

impl ProtectPatterns {
    /// The error names the pattern and what is wrong with it.
    pub fn new(patterns: &[String]) -> Result<Self, String> {
        if patterns.len() > MAX_PATTERNS {
            return Err(format!("takes at most {MAX_PATTERNS} patterns"));
        }
        let mut paths = GlobSet::builder();
        let mut folders = GlobSet::builder();
        for pattern in patterns {
            let blame = |problem| format!("{pattern:?}: {problem}");
            let whole = from_the_top(pattern).map_err(blame)?;
            paths.add(glob(&whole).map_err(blame)?);
            for (slash, _) in whole.match_indices('/') {
                // A slash inside braces or brackets ends no folder's name.
                if !whole[..slash].ends_with("**")
                    && let Ok(folder) = glob(&whole[..slash])
                {
                    folders.add(folder);
                }
            }
        }
        let build = |set: GlobSetBuilder| set.build().map_err(|cause| cause.to_string());
        Ok(Self {
            paths: build(paths)?,
            folders: build(folders)?,
        })
    }

    /// Whether a pattern names `relative` as a folder on its way.
    pub fn lie_beneath(&self, relative: &Path) -> bool {
        self.folders.is_match(relative)
    }

    /// Whether a pattern matches `relative`, which starts at the workspace, or a folder above it.
    pub fn cover(&self, relative: &Path) -> bool {
        let mut paths = relative
            .ancestors()
            .filter(|path| !path.as_os_str().is_empty());
        !self.paths.is_empty() && paths.any(|path| self.paths.is_match(path))
    }
}

/// The pattern as one that starts at the top of the workspace.
fn from_the_top(pattern: &str) -> Result<String, String> {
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
        return Err(FROM_THE_TOP.into());
    }
    Ok(if is_anchored {
        relative.to_owned()
    } else {
        format!("**/{relative}")
    })
}

fn glob(pattern: &str) -> Result<Glob, String> {
    // Some file systems ignore case, and there another spelling names the same file.
    let glob = GlobBuilder::new(pattern)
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
