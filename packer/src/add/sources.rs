//! Drafts a manifest from a folder, an archive or a single file.

use std::{
    fs::{self, File},
    ops::ControlFlow,
    path::{self, Path, PathBuf},
};

use acpack_format::PackPath;
use anyhow::{Context, Result, bail, ensure};
use toml::Value;
use url::Url;

use super::{adding::Adding, draft::Draft, public_url::public, start::Wanted};
use crate::{
    assemble::{
        Window,
        archive::{self, Member},
        clean_path,
        format::Format,
        platform::native_targets,
    },
    fetch::{Download, Integrity, Remote, failure},
    manifest::Globs,
    terminal,
};

/// The version of an agent that does not state its own.
const UNKNOWN_VERSION: &str = "0.0.0";
/// Where a working folder keeps its history and its tokens. Packs get pushed and exported.
const PRIVATE: [&str; 5] = [".git", ".env", ".env.*", ".netrc", ".npmrc"];

impl Adding<'_> {
    pub(super) fn folder(&self, typed: &Path, wanted: &Wanted) -> Result<Draft> {
        let unreadable = || format!("cannot read {}", typed.display());
        let folder = fs::canonicalize(typed).with_context(unreadable)?;
        ensure!(
            folder.is_dir(),
            "{} is not a folder; for a file, use --archive",
            folder.display()
        );
        let mut draft = self.with_source(vec![("path", self.reference(&folder)?)]);
        draft.exclude = self
            .exclude
            .iter()
            .map(|pattern| from_top(pattern, typed, &folder))
            .collect();
        draft.exclude.extend(PRIVATE.map(String::from));
        let private = Globs::try_from(Vec::from(PRIVATE.map(String::from)))?;
        let names: Vec<_> = fs::read_dir(&folder)
            .with_context(unreadable)?
            .flatten()
            .map(|entry| entry.file_name())
            .collect();
        ensure!(
            !names.is_empty(),
            "{} is empty; name the folder that has the agent's files",
            typed.display()
        );
        for name in names.iter().filter(|name| private.matches(name)) {
            let name = name.display();
            terminal::note(format!(
                "{name} is left out, as it may hold secrets; see `exclude` in the manifest"
            ));
        }
        // acpack itself changes these folders, so a pin that covered them would soon be stale.
        let catalog_folders = [self.root.join("manifests"), self.root.join("closures")];
        for path in catalog_folders.iter().chain(&self.own_folders) {
            let path = real_path(path)?;
            if let Ok(inner) = path.strip_prefix(&folder)
                && let Some(inner) = inner.to_str()
                && !inner.is_empty()
            {
                draft.exclude.push(format!("{}/", globset::escape(inner)));
            }
        }
        self.files(&draft, None)?.complete(&mut draft, wanted)?;
        Ok(draft)
    }

    pub(super) fn local_archive(&self, path: &Path, wanted: &Wanted) -> Result<Draft> {
        ensure!(!path.is_dir(), "{} is a folder; use --dir", path.display());
        let metadata =
            fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(
            metadata.is_file(),
            "{} is not a file that each build can read; save it as one",
            path.display()
        );
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        let origin = ("path", self.reference(&fs::canonicalize(path)?)?);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut draft = self.archive(origin, &file, Integrity::sha256(&file)?, &name, wanted)?;
        draft.version = version_in(&name).to_owned();
        Ok(draft)
    }

    pub(super) fn download(
        &self,
        url: &Url,
        pin: Option<Integrity>,
        wanted: &Wanted,
    ) -> Result<Draft> {
        let url = public(url)?;
        let remote = Remote::Urls(vec![url.clone()]);
        let (integrity, file) = match pin {
            Some(integrity) => (
                integrity,
                self.fetcher.open(&Download { remote, integrity })?,
            ),
            None => {
                let cached = match self.fetcher.fetch_unpinned(&remote) {
                    Err(error) if failure::is_unauthorized(&error) => bail!(
                        "{error:#}. No login is sent for an archive; download it into {}, and name that file",
                        self.root.display()
                    ),
                    fetched => fetched?,
                };
                (cached.integrity, cached.file)
            }
        };
        let name = url
            .path()
            .rsplit('/')
            .next()
            .filter(|name| !name.is_empty())
            .unwrap_or(self.name.as_str());
        let origin = ("urls", vec![url.as_str()].into());
        let mut draft = self.archive(origin, &file, integrity, name, wanted)?;
        draft.version = version_in(url.path()).to_owned();
        Ok(draft)
    }

    fn archive(
        &self,
        origin: (&'static str, Value),
        file: &File,
        integrity: Integrity,
        name: &str,
        wanted: &Wanted,
    ) -> Result<Draft> {
        let mut draft = self.with_source(vec![origin, ("integrity", integrity.to_string().into())]);
        let bytes = Window::whole(file)?;
        let command = wanted.path()?;
        let keys = &mut draft.sources[0];
        match Format::of(&bytes)? {
            Format::Plain => keys.push(("file", file_name(&bytes.first(64)?, name, command)?)),
            Format::OneFile(compression) => {
                let stem = match name.rsplit_once('.') {
                    Some((stem, "gz" | "zst" | "bz2")) => stem,
                    _ => name,
                };
                let head = compression.head(&bytes)?;
                keys.push(("file", file_name(&head, stem, command)?));
                keys.push(("decompress", true.into()));
            }
            Format::Tar(_) | Format::Zip => {
                if self.should_strip_root(bytes, command)? {
                    keys.push(("strip", 1.into()));
                }
            }
        }
        let files = self.files(&draft, None)?;
        files.complete(&mut draft, wanted)?;
        draft.targets = files.targets_of(&draft.start);
        Ok(draft)
    }

    /// Whether everything lies in one folder, and the user has written the command and the patterns without it.
    fn should_strip_root(&self, bytes: Window, command: Option<PackPath>) -> Result<bool> {
        let Some(root) = single_root(bytes, command)? else {
            return Ok(false);
        };
        let prefix = format!("{root}/");
        let names_root = |pattern: &String| pattern.trim_start_matches("./").starts_with(&prefix);
        Ok(!self.exclude.iter().any(names_root))
    }

    fn with_source(&self, mut keys: Vec<(&'static str, Value)>) -> Draft {
        keys.insert(0, ("name", self.name.as_str().into()));
        Draft {
            sources: vec![keys],
            ..self.draft(UNKNOWN_VERSION)
        }
    }

    /// A source's `path`. One inside the catalog is relative, so that the catalog can move.
    fn reference(&self, path: &Path) -> Result<Value> {
        let path = match path.strip_prefix(real_path(self.root)?) {
            Ok(inner) => Path::new("../..").join(inner),
            Err(_) => {
                terminal::note(format!(
                    "{} is outside the catalog, so other machines cannot build from it. For them, add a copy that is \
                     inside the catalog",
                    path.display()
                ));
                path.to_owned()
            }
        };
        let text = path.to_str().context("the path is not UTF-8")?;
        Ok(text.into())
    }
}

/// The first `1.2.3` in the name or the URL of an archive. `pack upgrade` finds the next release by that.
fn version_in(place: &str) -> &str {
    let runs = place.split(|letter: char| !letter.is_ascii_digit() && letter != '.');
    for run in runs {
        let numbers = run.trim_matches('.');
        if numbers.split('.').count() >= 3 && !numbers.contains("..") {
            return numbers;
        }
    }
    UNKNOWN_VERSION
}

/// What a single file is called in the pack. It is the command, unless it is a script for the command `node`.
fn file_name(head: &[u8], own: &str, command: Option<PackPath>) -> Result<Value> {
    let is_native = native_targets(head).is_some();
    let is_node_command = command.as_ref().map(PackPath::as_str) == Some("node");
    if !is_native && is_node_command {
        return Ok(own.into());
    }
    ensure!(
        is_native || head.starts_with(b"#!"),
        "it is not a tar or zip archive, an executable or a #! script: it starts with \"{}\"",
        head[..head.len().min(24)].escape_ascii()
    );
    Ok(command.as_ref().map_or(own, PackPath::as_str).into())
}

/// Rewrites a pattern that starts with the folder, so that it matches from the top of the pack.
/// A shell completes a path with the folder before it, and a pattern that kept that would leave nothing out.
fn from_top(pattern: &str, typed: &Path, folder: &Path) -> String {
    let undotted = |path: &Path| path.strip_prefix(".").unwrap_or(path).to_owned();
    let path = undotted(pattern.as_ref());
    let typed = undotted(typed);
    // A folder may hold another of its own name.
    let is_inner = typed.is_relative() && !typed.starts_with("..") && folder.join(&typed).exists();
    let inner = match path.strip_prefix(folder) {
        Err(_) if !is_inner => path.strip_prefix(&typed),
        stripped => stripped,
    };
    match inner {
        Ok(inner) if !inner.as_os_str().is_empty() => format!("./{}", inner.display()),
        _ => pattern.to_owned(),
    }
}

/// The path with its links followed, as far as it exists.
fn real_path(path: &Path) -> Result<PathBuf> {
    let path = path::absolute(path)?;
    for ancestor in path.ancestors() {
        if let Ok(real) = fs::canonicalize(ancestor) {
            return Ok(real.join(path.strip_prefix(ancestor)?));
        }
    }
    bail!("the path leads nowhere")
}

/// The one folder that holds every member of an archive, unless `command` names a member by its whole path.
fn single_root(bytes: Window, command: Option<PackPath>) -> Result<Option<String>> {
    let mut root: Option<String> = None;
    archive::read(bytes, &mut |name, member| {
        let Some(path) = clean_path(name, 0)? else {
            return Ok(ControlFlow::Continue(()));
        };
        let leads_to_command = match (&command, member) {
            (None, _) => false,
            (Some(command), Member::Symlink(_)) => Path::new(command.as_str()).starts_with(&path),
            (Some(command), _) => *command == path,
        };
        if !leads_to_command
            && let Some((top, _)) = path.as_str().split_once('/')
            && root.as_ref().is_none_or(|root| root == top)
        {
            root = Some(top.to_owned());
            return Ok(ControlFlow::Continue(()));
        }
        root = None;
        Ok(ControlFlow::Break(()))
    })?;
    Ok(root)
}
