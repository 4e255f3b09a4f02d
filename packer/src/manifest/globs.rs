//! Patterns for paths.

use std::path::Path;

use globset::{GlobBuilder, GlobSet};
use serde::{Deserialize, Serialize};

/// A pattern without `/` matches a file's name at any depth, and a folder's too unless it has a wildcard. One with
/// `/` matches from the top. Either covers all beneath a folder that it matches.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Globs {
    patterns: Vec<String>,
    set: GlobSet,
    /// The folders beneath which everything matches.
    folders: GlobSet,
}

impl Globs {
    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn matches(&self, path: impl AsRef<Path>) -> bool {
        self.set.is_match(path)
    }

    /// Whether all that could lie beneath this folder matches.
    pub fn covers(&self, folder: impl AsRef<Path>) -> bool {
        self.folders.is_match(folder)
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = globset::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        let mut set = GlobSet::builder();
        let mut folders = GlobSet::builder();
        let compiled = |glob: &str| GlobBuilder::new(glob).literal_separator(true).build();
        for pattern in &patterns {
            let anchored = pattern.trim_start_matches("./").trim_matches('/');
            let globs = if pattern.contains('/') {
                vec![anchored.to_owned(), format!("{anchored}/**")]
            } else if pattern.contains(['*', '?']) {
                // `*.map` must not take the package `array.prototype.map`.
                vec![format!("**/{pattern}")]
            } else {
                vec![format!("**/{pattern}"), format!("**/{pattern}/**")]
            };
            for glob in globs {
                set.add(compiled(&glob)?);
                if let Some(folder) = glob.strip_suffix("/**") {
                    folders.add(compiled(folder)?);
                }
            }
            if let Some(folder) = anchored.strip_suffix("/*") {
                folders.add(compiled(folder)?);
            }
        }
        Ok(Self {
            patterns,
            set: set.build()?,
            folders: folders.build()?,
        })
    }
}

impl From<Globs> for Vec<String> {
    fn from(globs: Globs) -> Self {
        globs.patterns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A folder that is covered is never opened, so a wrong answer would lose files.
    #[test]
    fn a_folder_is_covered_only_if_all_beneath_it_matches() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut covered = 0;
        let mut path = |names: &[&str]| {
            let depth = random.usize(1..4);
            let chosen: Vec<_> = (0..depth).map(|_| *random.choice(names).unwrap()).collect();
            chosen.join("/")
        };
        for _ in 0..500 {
            let pattern = path(&["a", "b", "*", "**", "?"]);
            let folder = path(&["a", "b"]);
            let globs = Globs::try_from(vec![pattern.clone()]).unwrap();
            if globs.covers(&folder) {
                covered += 1;
                for file in ["a", "file", "b/file", "deep/er/file"] {
                    assert!(
                        globs.matches(format!("{folder}/{file}")),
                        "{pattern} {folder} {file}"
                    );
                }
            }
        }
        assert!(covered > 50);
    }
}
