//! The caller's toolchains: the folders on `PATH`, and what the table says that each kind needs beside them.
//!
//! A folder's parent is never granted as such. That is where credentials live: `~/.cargo/credentials.toml`,
//! a Node prefix's `etc/npmrc`, a virtual environment's `pip.conf`, conda's `.condarc`.

use std::{
    env,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::place::Place;

/// How to know a kind of installation by a folder on `PATH`, and what it needs. Paths start at that folder's parent.
struct Kind {
    folder: &'static str,
    marker: &'static str,
    needs: &'static [&'static str],
    /// The variable that tells it where it is, once `HOME` no longer does.
    root_variable: Option<&'static str>,
}

const fn kind(folder: &'static str, marker: &'static str, needs: &'static [&'static str]) -> Kind {
    Kind {
        folder,
        marker,
        needs,
        root_variable: None,
    }
}

const PREFIX: &[&str] = &["bin", "lib", "lib64", "libexec", "include", "share"];

const KINDS: &[Kind] = &[
    // Node: nvm, fnm, mise, npm's global prefix, a plain download.
    kind(
        "bin",
        "lib/node_modules",
        &["lib/node_modules", "include/node"],
    ),
    // Python: pyenv's versions, uv, `pip --user`.
    kind(
        "bin",
        "lib/python3*",
        &["lib/python3*", "lib/libpython3*", "include/python3*"],
    ),
    kind("bin", "pyvenv.cfg", &["pyvenv.cfg", "lib64"]),
    kind("bin", "conda-meta", PREFIX),
    kind("bin", "conda-meta", &["ssl", "x86_64-conda-*"]),
    kind("bin", "lib/rustlib", &["lib", "libexec"]),
    kind("bin", "lib/ruby", &["lib", "include"]),
    // Go, a JDK, GCC, Clang, Homebrew.
    kind(
        "bin",
        "pkg/tool",
        &["pkg", "src", "lib", "go.env", "VERSION"],
    ),
    kind(
        "bin",
        "lib/modules",
        &["lib", "conf", "include", "jmods", "release"],
    ),
    kind("bin", "libexec/gcc", PREFIX),
    kind("bin", "lib/clang", &["lib", "include"]),
    kind("bin", "Cellar", PREFIX),
    kind("bin", "Cellar", &["Cellar", "opt"]),
    // pyenv, rbenv and nodenv, whose shims name their own root.
    kind(
        "shims",
        "versions",
        &[
            "versions", "version", "bin", "libexec", "plugins", "pyenv.d", "rbenv.d", "nodenv.d",
        ],
    ),
    Kind {
        root_variable: Some("MISE_DATA_DIR"),
        ..kind("shims", "installs", &["installs", "plugins"])
    },
    Kind {
        root_variable: Some("ASDF_DATA_DIR"),
        ..kind("shims", "installs", &["bin", "lib"])
    },
    Kind {
        root_variable: Some("VOLTA_HOME"),
        ..kind("bin", "bin/volta-shim", &["tools", "layout.v*"])
    },
];

/// rustup fails if it must create any of these.
const RUSTUP_NEEDS: &[&str] = &[
    "toolchains",
    "settings.toml",
    "update-hashes",
    "downloads",
    "tmp",
];

/// Programs that are often links from a folder on `PATH` into an installation that is not on it.
const LINKED_PROGRAMS: &[&str] = &["python3", "node", "go", "java"];

#[derive(Debug, Clone, Default)]
pub struct Toolchain {
    /// The entry of `PATH`, as the caller wrote it, and where it leads.
    pub entry: String,
    pub folder: Place,
    pub needs: Vec<Place>,
    pub variables: Vec<(&'static str, PathBuf)>,
}

pub fn find(user_home: &Path) -> Vec<Toolchain> {
    let mut toolchains: Vec<Toolchain> = Vec::new();
    let path = env::var("PATH").unwrap_or_default();
    for entry in path
        .split(':')
        .chain(["/usr/local/bin", "/usr/bin", "/bin"])
        .filter(|entry| entry.starts_with('/'))
    {
        // An agent that once worked where the entry lies could have made it a link to anything.
        let is_as_named = |folder: &Place| {
            folder.path.ends_with("bin") || folder.path.file_name() == Path::new(entry).file_name()
        };
        if toolchains.iter().all(|known| known.entry != entry)
            && let Some(folder) = Place::find(entry.as_ref()).ok().filter(is_as_named)
        {
            let mut toolchain = Toolchain {
                entry: entry.into(),
                folder,
                ..Toolchain::default()
            };
            toolchain.add_needs(user_home);
            toolchains.push(toolchain);
        }
    }
    toolchains
}

impl Toolchain {
    fn add_needs(&mut self, user_home: &Path) {
        let folder = self.folder.path.clone();
        self.add_known_kinds(&folder, &[]);
        let links = LINKED_PROGRAMS
            .iter()
            .map(|name| folder.join(name))
            .filter(|program| program.is_symlink());
        for program in links.filter_map(|link| Place::find(&link).ok()) {
            // Only a program, in an installation: the link may be an agent's, in a virtual environment.
            let is_program = program
                .path
                .metadata()
                .is_ok_and(|found| found.is_file() && found.mode() & 0o111 != 0);
            if let Some(installed) = program
                .path
                .parent()
                .filter(|installed| is_program && installed.ends_with("bin"))
            {
                self.add_known_kinds(installed, &program.links);
                self.needs.push(program);
            }
        }
        // rustup's proxies find their toolchains through the home, not beside themselves.
        if folder.join("rustup").exists() {
            let root =
                env::var_os("RUSTUP_HOME").map_or_else(|| user_home.join(".rustup"), PathBuf::from);
            self.needs.extend(
                Place::find(&root)
                    .iter()
                    .flat_map(|root| root.matching(RUSTUP_NEEDS)),
            );
            self.variables.push(("RUSTUP_HOME", root));
        }
    }

    /// `links` are those that led to `folder`, and so to all that is found from it.
    fn add_known_kinds(&mut self, folder: &Path, links: &[(PathBuf, PathBuf)]) {
        // What the system's own folders need is on the system's list.
        let Some(root) = folder
            .parent()
            .filter(|root| !["/", "/usr", "/usr/local"].map(Path::new).contains(root))
        else {
            return;
        };
        let start = Place::real(root);
        for kind in KINDS.iter().filter(|kind| folder.ends_with(kind.folder)) {
            if !start.matching(&[kind.marker]).is_empty() {
                let needs = start.matching(kind.needs).into_iter();
                for mut need in
                    needs.filter(|need| need.path.starts_with(root) && need.path != root)
                {
                    need.links.extend_from_slice(links);
                    self.needs.push(need);
                }
                self.variables
                    .extend(kind.root_variable.map(|name| (name, root.to_owned())));
            }
        }
    }
}
