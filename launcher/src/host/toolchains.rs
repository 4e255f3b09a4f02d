//! The caller's toolchains: the folders on `PATH`, and what the table says that each kind needs beside them.
//!
//! A folder's parent is never granted as such. That is where credentials live: `~/.cargo/credentials.toml`,
//! a Node prefix's `etc/npmrc`, a virtual environment's `pip.conf`, conda's `.condarc`.

use std::{
    env,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::paths::{matching, resolve};
use crate::policy::{Link, ResolvedPath, Toolchain};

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

/// The folders that end every agent's `PATH`.
const SYSTEM_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];
/// What the programs beneath these need is on the system's own list.
const SYSTEM_PREFIXES: [&str; 3] = ["/", "/usr", "/usr/local"];

pub fn find(user_home: &Path) -> Vec<Toolchain> {
    let path = env::var("PATH").unwrap_or_default();
    let mut toolchains: Vec<Toolchain> = Vec::new();
    for entry in path.split(':').chain(SYSTEM_PATH) {
        let is_new = toolchains.iter().all(|known| known.entry != entry);
        if is_new && let Some(toolchain) = examine(entry, user_home) {
            toolchains.push(toolchain);
        }
    }
    toolchains
}

fn examine(entry: &str, user_home: &Path) -> Option<Toolchain> {
    if !entry.starts_with('/') {
        return None;
    }
    let resolved = resolve(entry.as_ref()).ok()?;
    let folder = resolved.path.clone();
    // An agent that once worked where the entry lies could have made it a link to anything.
    let is_as_named = folder.ends_with("bin") || folder.file_name() == Path::new(entry).file_name();
    if !is_as_named {
        return None;
    }
    let mut toolchain = Toolchain {
        entry: entry.into(),
        folder: resolved,
        ..Toolchain::default()
    };
    add_known_kinds(&mut toolchain, &folder, &[]);
    for name in LINKED_PROGRAMS {
        add_linked_program(&mut toolchain, &folder.join(name));
    }
    if folder.join("rustup").exists() {
        add_rustup(&mut toolchain, user_home);
    }
    Some(toolchain)
}

/// `links` are those that led to `folder`, and so to all that is found from it.
fn add_known_kinds(toolchain: &mut Toolchain, folder: &Path, links: &[Link]) {
    let Some(root) = folder.parent() else { return };
    if SYSTEM_PREFIXES.map(Path::new).contains(&root) {
        return;
    }
    let start = ResolvedPath::direct(root);
    for kind in KINDS {
        if !folder.ends_with(kind.folder) || matching(&start, &[kind.marker]).is_empty() {
            continue;
        }
        for mut need in matching(&start, kind.needs) {
            if need.path.starts_with(root) && need.path != root {
                need.links.extend_from_slice(links);
                toolchain.needs.push(need);
            }
        }
        if let Some(name) = kind.root_variable {
            toolchain.variables.push((name, root.to_owned()));
        }
    }
}

/// Follows `link` only to a program in a `bin` folder, since it may be an agent's work, in a virtual environment.
fn add_linked_program(toolchain: &mut Toolchain, link: &Path) {
    if !link.is_symlink() {
        return;
    }
    let Ok(program) = resolve(link) else { return };
    let Ok(status) = program.path.metadata() else {
        return;
    };
    let is_program = status.is_file() && status.mode() & 0o111 != 0;
    if is_program
        && let Some(folder) = program.path.parent()
        && folder.ends_with("bin")
    {
        add_known_kinds(toolchain, folder, &program.links);
        toolchain.needs.push(program);
    }
}

/// rustup's proxies find their toolchains through the home, not beside themselves.
fn add_rustup(toolchain: &mut Toolchain, user_home: &Path) {
    let root = env::var_os("RUSTUP_HOME").map_or_else(|| user_home.join(".rustup"), PathBuf::from);
    if let Ok(resolved) = resolve(&root) {
        toolchain.needs.extend(matching(&resolved, RUSTUP_NEEDS));
    }
    toolchain.variables.push(("RUSTUP_HOME", root));
}
