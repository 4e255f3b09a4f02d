//! The author's name and address, which a private home would otherwise hide from git.

use std::path::{Path, PathBuf};

use super::{
    config::{self, MAX_INCLUDE_DEPTH, Setting},
    files,
    layout::{git_directory, linking_repository},
    pattern::matches,
};

/// A `.gitconfig` that holds who the user is in `workspace`, and nothing else of their configuration.
pub fn identity_config(user_home: &Path, workspace: &Path) -> String {
    let mut reader = Reader {
        home: user_home,
        repository: git_directory(workspace),
        found: Vec::new(),
    };
    for file in config::global_files(user_home) {
        reader.collect(&file, MAX_INCLUDE_DEPTH);
    }
    let mut text = Vec::new();
    reader
        .found
        .iter()
        .for_each(|setting| setting.write(&mut text));
    String::from_utf8_lossy(&text).into_owned()
}

struct Reader<'a> {
    home: &'a Path,
    repository: Option<PathBuf>,
    found: Vec<Setting>,
}

impl Reader<'_> {
    fn collect(&mut self, file: &Path, depth: usize) {
        let folder = file.with_file_name("");
        for setting in config::read(file) {
            let holds = |condition: &Vec<u8>| {
                self.holds(&String::from_utf8_lossy(condition), &folder) == Some(true)
            };
            if let Some(included) = setting
                .included()
                .filter(|_| depth > 0 && setting.subsection.iter().all(holds))
            {
                self.collect(
                    &folder.join(config::expand_home(included, self.home)),
                    depth - 1,
                );
            } else if matches!(
                &*setting.key(),
                "user.name" | "user.email" | "author.name" | "author.email"
            ) {
                self.found.retain(|earlier| earlier.key() != setting.key());
                self.found.push(setting);
            }
        }
    }

    /// The condition of an `includeIf`, by which people keep one address for work and another for the rest.
    fn holds(&self, condition: &str, folder: &Path) -> Option<bool> {
        let repository = self.repository.as_deref()?;
        if let Some(pattern) = condition.strip_prefix("hasconfig:remote.*.url:") {
            let settings = config::read(
                &linking_repository(repository)
                    .unwrap_or(repository)
                    .join("config"),
            );
            let urls = settings
                .into_iter()
                .filter(|setting| setting.section == "remote" && setting.name == "url");
            return Some(
                urls.filter_map(|setting| setting.value)
                    .any(|url| matches(pattern.as_bytes(), &url)),
            );
        }
        let (kind, pattern) = condition.split_once(':')?;
        let pattern = if pattern.ends_with('/') {
            format!("{pattern}**")
        } else {
            pattern.to_owned()
        };
        if kind == "onbranch" {
            let head = files::read(&repository.join("HEAD"))?;
            return Some(matches(
                pattern.as_bytes(),
                head.strip_prefix(b"ref: refs/heads/")?.trim_ascii_end(),
            ));
        }
        let pattern = match pattern.split_once('/') {
            Some(("~", rest)) => self.home.join(rest),
            Some((".", rest)) => folder.join(rest),
            _ => Path::new("**").join(pattern),
        };
        let [pattern, path] =
            [pattern.as_path(), repository].map(|path| path.as_os_str().as_encoded_bytes());
        match kind {
            "gitdir" => Some(matches(pattern, path)),
            "gitdir/i" => Some(matches(
                &pattern.to_ascii_lowercase(),
                &path.to_ascii_lowercase(),
            )),
            _ => None,
        }
    }
}
