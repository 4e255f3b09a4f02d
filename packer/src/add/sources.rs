//! Drafts a manifest from a folder, an archive or a single file.

use std::{
    fs::{self, File},
    ops::ControlFlow,
    path::{self, Path, PathBuf},
};

use acpack_format::PackPath;
use anyhow::{Context, Result, ensure};
use toml::Value;
use url::Url;

use super::{Adding, draft::Draft, public_url::public, start::Wanted};
use crate::{
    assemble::{
        Window,
        archive::{self, Member},
        clean_path,
        format::Format,
        platform::native_targets,
    },
    fetch::{Download, Integrity, Remote},
    manifest::Globs,
    terminal,
};

/// For an agent that does not state its own.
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
        // These change by themselves, so a pin that took them in would not hold.
        let changing = [self.root.join("manifests"), self.root.join("closures")].into_iter();
        for path in changing.chain(self.own_folders.clone()) {
            let inner = real_path(&path)?
                .strip_prefix(&folder)
                .ok()
                .and_then(Path::to_str)
                .map(globset::escape);
            draft.exclude.extend(
                inner
                    .filter(|inner| !inner.is_empty())
                    .map(|inner| format!("{inner}/")),
            );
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
        self.archive(origin, &file, Integrity::sha256(&file)?, &name, wanted)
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
            None => self.fetcher.first_sight(&remote)?,
        };
        let name = url
            .path()
            .rsplit('/')
            .next()
            .filter(|name| !name.is_empty())
            .unwrap_or(self.name.as_str());
        self.archive(
            ("urls", vec![url.as_str()].into()),
            &file,
            integrity,
            name,
            wanted,
        )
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
        let (bytes, command) = (Window::whole(file)?, wanted.path()?);
        draft.sources[0].extend(match Format::of(&bytes)? {
            Format::Plain => vec![("file", file_name(&bytes.first(64)?, name, command)?)],
            Format::OneFile(compression) => {
                let stem = name
                    .rsplit_once('.')
                    .filter(|(_, ending)| ["gz", "zst", "bz2"].contains(ending));
                let name = file_name(
                    &compression.head(&bytes)?,
                    stem.map_or(name, |(stem, _)| stem),
                    command,
                )?;
                vec![("file", name), ("decompress", true.into())]
            }
            Format::Tar(_) | Format::Zip => Vec::from_iter(
                self.drops_root(bytes, command)?
                    .then(|| ("strip", 1.into())),
            ),
        });
        let files = self.files(&draft, None)?;
        files.complete(&mut draft, wanted)?;
        draft.targets = files.targets_of(&draft.start);
        Ok(draft)
    }

    /// Whether everything lies in one folder, and the person has written paths without it.
    fn drops_root(&self, bytes: Window, command: Option<PackPath>) -> Result<bool> {
        let (mut root, mut drops) = (None, false);
        archive::read(bytes, &mut |name, member| {
            let Some(path) = clean_path(name, 0)? else {
                return Ok(ControlFlow::Continue(()));
            };
            let top = path
                .as_str()
                .split_once('/')
                .map(|(top, _)| format!("{top}/"));
            let leads_to = |command: &PackPath| match member {
                Member::Symlink(_) => Path::new(command.as_str()).starts_with(&path),
                _ => *command == path,
            };
            drops = top.is_some_and(|top| *root.get_or_insert(top.clone()) == top)
                && !command.as_ref().is_some_and(leads_to);
            Ok(if drops {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            })
        })?;
        let names_root = |root: String| {
            self.exclude
                .iter()
                .any(|pattern| pattern.trim_start_matches("./").starts_with(&root))
        };
        Ok(drops && !root.is_some_and(names_root))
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
        let relative = path
            .strip_prefix(real_path(self.root)?)
            .map(|inner| Path::new("../..").join(inner));
        Ok(relative
            .as_deref()
            .unwrap_or(path)
            .to_str()
            .context("the path is not UTF-8")?
            .into())
    }
}

/// What a single file is called in the pack. It is the command, unless it is a script for the command `node`.
fn file_name(head: &[u8], own: &str, command: Option<PackPath>) -> Result<Value> {
    let is_native = native_targets(head).is_some();
    if !is_native
        && command
            .as_ref()
            .is_some_and(|command| command.as_str() == "node")
    {
        return Ok(own.into());
    }
    ensure!(
        is_native || head.starts_with(b"#!"),
        "it is not a tar or zip archive, an executable or a #! script: it starts with \"{}\"",
        head[..head.len().min(24)].escape_ascii()
    );
    Ok(command.as_ref().map_or(own, PackPath::as_str).into())
}

/// A shell completes a path with the folder before it, and a pattern that kept that would leave nothing out.
fn from_top(pattern: &str, typed: &Path, folder: &Path) -> String {
    let undotted = |path: &Path| path.strip_prefix(".").unwrap_or(path).to_owned();
    let (path, typed) = (undotted(pattern.as_ref()), undotted(typed));
    // A folder may hold another of its own name.
    let is_inner = typed.is_relative() && !typed.starts_with("..") && folder.join(&typed).exists();
    let inner = path
        .strip_prefix(folder)
        .ok()
        .or(path.strip_prefix(&typed).ok().filter(|_| !is_inner));
    let inner = inner.filter(|inner| !inner.as_os_str().is_empty());
    inner.map_or_else(
        || pattern.to_owned(),
        |inner| format!("./{}", inner.display()),
    )
}

/// The path with its links followed, as far as it exists.
fn real_path(path: &Path) -> Result<PathBuf> {
    let path = path::absolute(path)?;
    let resolve = |existing: &Path| {
        Some(
            fs::canonicalize(existing)
                .ok()?
                .join(path.strip_prefix(existing).ok()?),
        )
    };
    path.ancestors()
        .find_map(resolve)
        .context("the path leads nowhere")
}
