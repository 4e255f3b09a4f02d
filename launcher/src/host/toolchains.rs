//! The caller's toolchains: the programs on `PATH`, the installations that they belong to, and the interpreters of the
//! workspace's virtual environments.
//!
//! Any folder that the user can write may once have been a workspace, so a link there may be an agent's work. Such a link
//! is followed only to the files of a recognised installation.

use std::{
    collections::HashSet,
    env, fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use rustix::{
    fs::{Access, access},
    process::geteuid,
};

use super::{
    installation::{Approach, Installation},
    kinds::RUSTUP_NEEDS,
    paths::{links_in, matching, names_in, read_small_file, resolve, resolve_from},
};
use crate::policy::{Link, RequestedGrant, ResolvedPath, Toolchain};

/// The folders that end every agent's `PATH`.
const SYSTEM_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];
/// These hold thousands of programs, of which only [`LINKED_PROGRAMS`] are followed.
const LARGE_FOLDERS: [&str; 4] = ["/usr/bin", "/usr/sbin", "/bin", "/sbin"];
const LINKED_PROGRAMS: [&str; 5] = ["python3", "node", "go", "java", "google-chrome"];
/// Beside the large folders, those whose links are the administrator's work, even when root launches.
const ADMINISTERED_FOLDERS: [&str; 3] = ["/usr/local/bin", "/usr/local/sbin", "/etc/alternatives"];
/// Where rustup's proxies are installed, beside `$CARGO_HOME/bin` and the system's folders.
const RUSTUP_FOLDERS: [&str; 3] = [".cargo/bin", "/opt/homebrew/bin", "/usr/local/cargo/bin"];
/// How many of the workspace's folders are searched for a virtual environment.
const MAX_PROJECTS: usize = 500;

pub fn find(user_home: &Path, workspace: &Path, system: &[RequestedGrant]) -> Vec<Toolchain> {
    let search = || Search {
        user_home,
        system,
        roots: HashSet::new(),
        found: Toolchain::default(),
    };
    let path = env::var("PATH").unwrap_or_default();
    let mut entries = HashSet::new();
    let mut toolchains = Vec::new();
    for entry in path.split(':').chain(SYSTEM_PATH) {
        if entry.starts_with('/')
            && entries.insert(entry)
            && let Ok(folder) = resolve(entry.as_ref())
        {
            toolchains.push(search().path_entry(entry, folder));
        }
    }
    toolchains.push(search().virtual_environments(workspace));
    toolchains
}

/// The search for one toolchain's files.
struct Search<'a> {
    user_home: &'a Path,
    system: &'a [RequestedGrant],
    /// The roots of the installations that have been added.
    roots: HashSet<PathBuf>,
    found: Toolchain,
}

impl Search<'_> {
    fn path_entry(mut self, entry: &str, folder: ResolvedPath) -> Toolchain {
        let is_trusted = self.are_trusted(&folder.links);
        let installation = Installation::with_programs_in(&folder.path, self.approach(is_trusted));
        let is_recognised = installation
            .as_ref()
            .is_some_and(|found| found.owns(&folder.path.join("program"), self.user_home));
        if is_recognised || is_trusted {
            if let Some(installation) = installation {
                self.add_installation(installation);
            }
            self.add_programs(&folder.path);
            self.add_rustup(&folder.path);
        }
        self.found.on_path = Some((entry.into(), folder));
        self.found
    }

    /// Looks at the workspace's `.venv`, at its other folders, and at `.venv` in each of those.
    fn virtual_environments(mut self, workspace: &Path) -> Toolchain {
        self.add_interpreter(&workspace.join(".venv"));
        let entries = fs::read_dir(workspace).into_iter().flatten().flatten();
        let others = entries.filter(|entry| entry.file_name() != ".venv");
        let folders = others.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        for folder in folders.take(MAX_PROJECTS) {
            self.add_interpreter(&folder.path());
            self.add_interpreter(&folder.path().join(".venv"));
        }
        self.found
    }

    /// Adds the programs in `folder`, and nothing else that lies there.
    fn add_programs(&mut self, folder: &Path) {
        let start = ResolvedPath::direct(folder);
        let programs = if LARGE_FOLDERS.map(Path::new).contains(&folder) {
            LINKED_PROGRAMS.map(String::from).into()
        } else if self.is_granted(folder) {
            // Only a link can lead to something that is not granted yet.
            links_in(folder)
        } else {
            names_in(folder)
        };
        for name in programs {
            let Ok(program) = resolve_from(&start, name.as_ref()) else {
                continue;
            };
            if program.links.is_empty() && self.is_granted(&program.path) {
                continue;
            }
            let is_trusted = self.are_trusted(&program.links);
            if is_trusted && program.path.parent() == Some(folder) {
                self.add_program(program);
            } else {
                self.add_linked_program(program, is_trusted);
            }
        }
    }

    fn add_program(&mut self, program: ResolvedPath) {
        if is_program(&program.path) {
            self.found.needs.push(program);
        }
    }

    fn add_linked_program(&mut self, program: ResolvedPath, is_trusted: bool) {
        if self.is_granted(&program.path) {
            // The links on the way may still be missing from a new root.
            self.found.needs.push(program);
        } else if let Some(installation) =
            Installation::holding(&program.path, self.approach(is_trusted))
        {
            self.add_program(program);
            self.add_installation(installation);
        } else if is_trusted {
            self.add_program(program);
        }
    }

    fn add_installation(&mut self, installation: Installation) {
        let root = installation.root;
        if !self.roots.insert(root.clone()) {
            return;
        }
        self.found.needs.extend(installation.files);
        for name in installation.root_variables {
            self.found.variables.push((name, root.clone()));
        }
        self.add_interpreter(&root);
        // pipx keeps libraries for all its virtual environments beside their folder.
        if let Some(folder) = root.parent()
            && let Some(manager) = Installation::with_programs_in(folder, self.approach(false))
        {
            self.add_installation(manager);
        }
    }

    /// If `root` is a virtual environment, adds the Python that it was made from.
    fn add_interpreter(&mut self, root: &Path) {
        let Some(settings) = read_small_file(&root.join("pyvenv.cfg")) else {
            return;
        };
        let mut folders = vec![root.join("bin")];
        for line in settings.lines() {
            if let Some((key, value)) = line.split_once('=')
                && key.trim() == "home"
            {
                folders.push(root.join(value.trim()));
                break;
            }
        }
        for folder in folders {
            for name in ["python", "python3"] {
                if let Ok(program) = resolve(&folder.join(name))
                    && is_python(&program.path)
                {
                    self.add_linked_program(program, false);
                }
            }
        }
    }

    /// rustup's proxies find their toolchains through the home, not beside themselves.
    fn add_rustup(&mut self, folder: &Path) {
        if !folder.join("rustup").exists() {
            return;
        }
        let cargo_home = env::var_os("CARGO_HOME").and_then(|home| resolve(home.as_ref()).ok());
        let is_installed = RUSTUP_FOLDERS.iter().any(|usual| folder.ends_with(usual))
            || cargo_home.is_some_and(|home| folder == home.path.join("bin"))
            || self.is_system(folder);
        if !is_installed {
            return;
        }
        let root = env::var_os("RUSTUP_HOME")
            .map_or_else(|| self.user_home.join(".rustup"), PathBuf::from);
        if let Ok(resolved) = resolve(&root) {
            self.found.needs.extend(matching(&resolved, RUSTUP_NEEDS));
        }
        self.found.variables.push(("RUSTUP_HOME", root));
    }

    fn approach(&self, is_trusted: bool) -> Approach<'_> {
        Approach {
            user_home: self.user_home,
            is_trusted,
        }
    }

    fn is_system(&self, path: &Path) -> bool {
        let mut grants = self.system.iter();
        grants.any(|grant| path.starts_with(&grant.resolved.path))
    }

    fn is_granted(&self, path: &Path) -> bool {
        let mut needs = self.found.needs.iter();
        self.is_system(path) || needs.any(|need| path.starts_with(&need.path))
    }

    /// Whether no agent can have used one of these links to reach what it could not read.
    fn are_trusted(&self, links: &[Link]) -> bool {
        links.iter().all(|link| {
            let folder = link.folder();
            let mut administered = LARGE_FOLDERS.iter().chain(&ADMINISTERED_FOLDERS);
            link.stays_in_its_folder()
                // No workspace holds the home.
                || self.user_home.starts_with(folder)
                || administered.any(|known| folder == *known)
                || is_closed_to_user(folder)
        })
    }
}

fn is_closed_to_user(folder: &Path) -> bool {
    let is_anothers = folder
        .metadata()
        .is_ok_and(|status| status.uid() != geteuid().as_raw());
    is_anothers && access(folder, Access::WRITE_OK).is_err()
}

/// An agent chooses where a virtual environment's links lead, and must get no other toolchain by them.
fn is_python(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_in_bin = path.parent().is_some_and(|folder| folder.ends_with("bin"));
    is_in_bin && (name.starts_with("python") || name.starts_with("pypy"))
}

/// A hidden file is no program even if it is executable, as every file is on some file systems.
fn is_program(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let is_hidden = name.as_encoded_bytes().starts_with(b".");
    let status = path.metadata();
    !is_hidden && status.is_ok_and(|status| status.is_file() && status.mode() & 0o111 != 0)
}
