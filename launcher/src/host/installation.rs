//! Recognising an installation by what is in it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::{
    kinds::{KINDS, Kind, PACKAGE_PROGRAMS},
    paths::matching,
};
use crate::policy::{Link, ResolvedPath};

/// What the programs beneath these need is on the system's own list.
const SYSTEM_PREFIXES: [&str; 3] = ["/", "/usr", "/usr/local"];
/// How far above a program its installation's root may be, as in `lib/node_modules/@scope/name/dist/bin/cli.js`.
const MAX_DEPTH: usize = 8;

/// The folders of a [personal](is_personal) root that hold only what was installed there.
const LIBRARY_FOLDERS: [&str; 4] = ["lib", "libexec", "include", "node_modules"];
/// What pipx and `uv tool` leave in the virtual environment of a tool.
const TOOL_RECEIPTS: [&str; 2] = ["pipx_metadata.json", "uv-receipt.toml"];
/// Where Poetry's installer, which leaves no receipt, makes its own.
const POETRY: &str = "pypoetry/venv";

/// How the search came to a path.
#[derive(Clone, Copy)]
pub struct Approach<'a> {
    pub user_home: &'a Path,
    /// Whether no agent can have led it there.
    pub is_trusted: bool,
}

impl Approach<'_> {
    fn may_recognise(self, kind: &Kind, root: &Path) -> bool {
        // The user's `~/src` or `~/bin` may have been a workspace, so a marker there proves nothing.
        if is_personal(root, self.user_home) && !is_library(kind.marker.as_ref()) {
            return false;
        }
        // A project's `node_modules` holds private packages and build caches. Yarn and Bun keep tools in `global`.
        self.is_trusted || kind.marker != PACKAGE_PROGRAMS || root.ends_with("global")
    }

    fn may_grant(self, file: &ResolvedPath, root: &Path) -> bool {
        let is_installed = !is_personal(root, self.user_home)
            || file.path.strip_prefix(root).is_ok_and(is_library);
        is_installed && is_within(file, root)
    }
}

pub struct Installation {
    pub root: PathBuf,
    pub files: Vec<ResolvedPath>,
    pub root_variables: Vec<&'static str>,
    program_folders: Vec<PathBuf>,
}

impl Installation {
    /// The installation that keeps its programs in `folder`.
    pub fn with_programs_in(folder: &Path, approach: Approach) -> Option<Self> {
        folder.ancestors().take(3).find_map(|root| {
            let kinds = KINDS.iter();
            Self::at(
                root,
                kinds.filter(|kind| root.join(kind.programs) == folder),
                approach,
            )
        })
    }

    /// The installation of which `program` is a part.
    pub fn holding(program: &Path, approach: Approach) -> Option<Self> {
        let roots = program.ancestors().skip(1).take(MAX_DEPTH);
        roots
            .filter_map(|root| Self::at(root, KINDS.iter(), approach))
            .find(|installation| installation.owns(program, approach.user_home))
    }

    fn at<'a>(
        root: &Path,
        kinds: impl Iterator<Item = &'a Kind>,
        approach: Approach,
    ) -> Option<Self> {
        if SYSTEM_PREFIXES.map(Path::new).contains(&root) {
            return None;
        }
        let start = ResolvedPath::direct(root);
        let mut found = Self {
            root: root.to_owned(),
            files: Vec::new(),
            root_variables: Vec::new(),
            program_folders: Vec::new(),
        };
        // Most kinds keep their programs in a folder of the same name.
        let mut folders = BTreeMap::new();
        for kind in kinds.filter(|kind| approach.may_recognise(kind, root)) {
            let programs = root.join(kind.programs);
            let is_folder = folders
                .entry(kind.programs)
                .or_insert_with(|| programs.is_dir());
            if !*is_folder || matching(&start, &[kind.marker]).is_empty() {
                continue;
            }
            let mut files = matching(&start, kind.needs);
            files.retain(|file| approach.may_grant(file, root));
            found.files.extend(files);
            if let Some(name) = kind.root_variable {
                found.root_variables.push(name);
            }
            found.program_folders.push(programs);
        }
        if found.program_folders.is_empty() {
            return None;
        }
        if !approach.is_trusted && is_projects_environment(root) {
            return None;
        }
        Some(found)
    }

    pub fn owns(&self, program: &Path, user_home: &Path) -> bool {
        let is_personal = is_personal(&self.root, user_home);
        let is_among_programs = |folder: &PathBuf| program.parent() == Some(folder);
        let holds = |file: &ResolvedPath| program.starts_with(&file.path);
        self.files.iter().any(holds)
            || (!is_personal && self.program_folders.iter().any(is_among_programs))
    }
}

/// In the home and in `~/.local`, the user's own scripts and data lie among what is installed.
fn is_personal(root: &Path, user_home: &Path) -> bool {
    root.strip_prefix(user_home)
        .is_ok_and(|rest| rest == "" || rest == ".local")
}

/// `path` starts at an installation's root.
fn is_library(path: &Path) -> bool {
    LIBRARY_FOLDERS
        .iter()
        .any(|folder| path.starts_with(folder))
}

/// Whether `root` is a virtual environment that no installer of tools has made. It may hold private packages.
fn is_projects_environment(root: &Path) -> bool {
    let has = |file: &str| root.join(file).exists();
    has("pyvenv.cfg") && !TOOL_RECEIPTS.into_iter().any(has) && !root.ends_with(POETRY)
}

/// Whether no link has made `file` the whole of `root`, or led it elsewhere.
fn is_within(file: &ResolvedPath, root: &Path) -> bool {
    file.links.is_empty() || (file.path != root && file.links.iter().all(Link::stays_in_its_folder))
}
