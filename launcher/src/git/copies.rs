//! Copies, for the private home, of the files that the user's git configuration names.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use super::files;

/// The folder of the private home that holds the copies. Each launch empties it.
pub const COPIES_FOLDER: &str = ".config/git";

const MAX_BYTES: usize = 16 << 20;
const MAX_PATHS: usize = 1000;

/// Git runs one of these before each kind of commit. `--no-verify` does not skip the first.
const COMMIT_HOOKS: [&str; 3] = ["prepare-commit-msg", "pre-applypatch", "pre-push"];

/// Where a path leads, as the sandbox sees it.
pub enum Place {
    Absent,
    /// Git inside can read it at `path`. `as_named` if the path that was asked about works there too.
    Inside {
        path: PathBuf,
        as_named: bool,
        agent_writes: bool,
    },
    /// Git inside cannot read it, and no agent had a say in where the path leads.
    Outside(PathBuf),
}

pub enum Content {
    File { bytes: Vec<u8>, executable: bool },
    Link(PathBuf),
}

/// Each error says which file git inside has to do without, and why.
pub struct Copies<'a> {
    private_home: &'a Path,
    locate: &'a dyn Fn(&Path) -> Result<Place, String>,
    /// By their paths in the private home.
    pub files: Vec<(PathBuf, Content)>,
    /// Those that are copies of the user's.
    hook_folders: Vec<PathBuf>,
    names: usize,
    paths: usize,
    bytes: usize,
}

impl<'a> Copies<'a> {
    pub fn new(private_home: &'a Path, locate: &'a dyn Fn(&Path) -> Result<Place, String>) -> Self {
        Self {
            private_home,
            locate,
            files: Vec::new(),
            hook_folders: Vec::new(),
            names: 0,
            paths: 0,
            bytes: 0,
        }
    }

    /// Where `path` leads. What a file that an agent can write names must already be inside.
    pub fn locate(&mut self, path: &Path, named_by_agent: bool) -> Result<Place, String> {
        self.paths += 1;
        if self.paths > MAX_PATHS {
            return Err(format!("{path:?} is past the limit of {MAX_PATHS} files"));
        }
        match (self.locate)(path).map_err(|problem| format!("{path:?} {problem}"))? {
            Place::Outside(_) if named_by_agent => Err(format!(
                "{path:?} is named by a file that an agent can change; grant it with --allow-read"
            )),
            place => Ok(place),
        }
    }

    pub fn read(&mut self, path: &Path) -> Result<Vec<u8>, String> {
        let bytes =
            files::read(path).ok_or_else(|| format!("{path:?} is unreadable or too large"))?;
        self.bytes += bytes.len();
        if self.bytes > MAX_BYTES {
            let mebibytes = MAX_BYTES >> 20;
            return Err(format!("{path:?} is past the limit of {mebibytes} MiB"));
        }
        Ok(bytes)
    }

    /// Adds a file, and returns its full path.
    pub fn add(&mut self, kind: &str, bytes: Vec<u8>) -> PathBuf {
        let name = self.new_name(kind);
        let path = self.private_home.join(&name);
        self.put(name, bytes, false);
        path
    }

    pub fn put(&mut self, name: PathBuf, bytes: Vec<u8>, executable: bool) {
        self.files.push((name, Content::File { bytes, executable }));
    }

    /// Copies a folder of hooks with the helpers beside them, and returns the copy's full path.
    pub fn add_hooks(&mut self, folder: &Path) -> Result<PathBuf, String> {
        let name = self.new_name("hooks");
        self.copy_folder(folder, &name)?;
        self.hook_folders.push(name.clone());
        Ok(self.private_home.join(name))
    }

    /// Adds `hook` to each copied folder of hooks that has none of that name.
    pub fn add_missing_hook(&mut self, hook: &str, script: &str) {
        for folder in self.hook_folders.clone() {
            let name = folder.join(hook);
            if !self.files.iter().any(|(file, _)| file.starts_with(&name)) {
                self.put(name, script.into(), true);
            }
        }
    }

    /// Adds a folder of hooks, given by name and text, and returns its full path.
    pub fn add_scripts(&mut self, scripts: Vec<(&str, String)>) -> PathBuf {
        let name = self.new_name("hooks");
        for (hook, script) in scripts {
            self.put(name.join(hook), script.into(), true);
        }
        self.private_home.join(name)
    }

    /// Adds a folder of hooks that print `message` and stop every commit, and returns its full path.
    pub fn add_refusing_hooks(&mut self, message: &str) -> PathBuf {
        let quoted = message.replace('\'', r"'\''");
        let script = format!("#!/bin/sh\nprintf '%s\\n' '{quoted}' >&2\nexit 1\n");
        self.add_scripts(COMMIT_HOOKS.map(|hook| (hook, script.clone())).into())
    }

    fn copy_folder(&mut self, folder: &Path, copy: &Path) -> Result<(), String> {
        let unreadable = |cause| format!("{folder:?} cannot be listed: {cause}");
        for entry in fs::read_dir(folder).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            // No hook has such a name, and `.env` and `.git` hold secrets.
            if entry.file_name().as_encoded_bytes().starts_with(b".") {
                continue;
            }
            let name = copy.join(entry.file_name());
            match self.locate(&entry.path(), false)? {
                Place::Inside { path, .. } => self.files.push((name, Content::Link(path))),
                Place::Outside(path) if path.is_dir() => self.copy_folder(&path, &name)?,
                Place::Outside(path) if path.is_file() => {
                    let bytes = self.read(&path)?;
                    let mode = path.metadata().map_err(unreadable)?.permissions().mode();
                    self.put(name, bytes, mode & 0o111 != 0);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn new_name(&mut self, kind: &str) -> PathBuf {
        self.names += 1;
        Path::new(COPIES_FOLDER).join(format!("{kind}-{}", self.names))
    }
}
