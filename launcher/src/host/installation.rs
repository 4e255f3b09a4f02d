//! Recognising an installation by what is in it.

use std::path::{Path, PathBuf};

use super::{
    kinds::{KINDS, Kind},
    paths::matching,
};
use crate::policy::{Link, ResolvedPath};

/// What the programs beneath these need is on the system's own list.
const SYSTEM_PREFIXES: [&str; 3] = ["/", "/usr", "/usr/local"];
/// How far above a program its installation's root may be, as in `lib/node_modules/@scope/name/dist/bin/cli.js`.
const MAX_DEPTH: usize = 8;

pub struct Installation {
    pub root: PathBuf,
    pub files: Vec<ResolvedPath>,
    pub root_variables: Vec<&'static str>,
    program_folders: Vec<PathBuf>,
}

impl Installation {
    /// The installation that keeps its programs in `folder`.
    pub fn with_programs_in(folder: &Path) -> Option<Self> {
        folder.ancestors().take(3).find_map(|root| {
            let kinds = KINDS.iter();
            Self::at(
                root,
                kinds.filter(|kind| root.join(kind.programs) == folder),
            )
        })
    }

    /// The installation of which `program` is a part.
    pub fn holding(program: &Path, user_home: &Path) -> Option<Self> {
        let roots = program.ancestors().skip(1).take(MAX_DEPTH);
        roots
            .filter_map(|root| Self::at(root, KINDS.iter()))
            .find(|installation| installation.owns(program, user_home))
    }

    fn at<'a>(root: &Path, kinds: impl Iterator<Item = &'a Kind>) -> Option<Self> {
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
        for kind in kinds {
            let programs = root.join(kind.programs);
            if !programs.is_dir() || matching(&start, &[kind.marker]).is_empty() {
                continue;
            }
            let mut files = matching(&start, kind.needs);
            files.retain(|file| is_within(file, root));
            found.files.extend(files);
            found.root_variables.extend(kind.root_variable);
            found.program_folders.push(programs);
        }
        (!found.program_folders.is_empty()).then_some(found)
    }

    pub fn owns(&self, program: &Path, user_home: &Path) -> bool {
        // In these two, the user's own scripts lie among the installed programs.
        let is_personal = self.root == user_home || self.root == user_home.join(".local");
        let is_among_programs = |folder: &PathBuf| program.parent() == Some(folder);
        let holds = |file: &ResolvedPath| program.starts_with(&file.path);
        self.files.iter().any(holds)
            || (!is_personal && self.program_folders.iter().any(is_among_programs))
    }
}

/// Whether no link has made `file` the whole of `root`, or led it elsewhere.
fn is_within(file: &ResolvedPath, root: &Path) -> bool {
    file.links.is_empty() || (file.path != root && file.links.iter().all(Link::stays_in_its_folder))
}
