//! Gathers a provider's files for one target. The result depends on the manifest, the lock and the sources alone.

pub mod archive;
pub mod format;
mod patch;
pub mod platform;
mod sources;
mod spool;
mod tree;
pub mod unpack;

use acpack_format::{Closure, PackPath, Target};
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

pub use self::{
    archive::clean_path,
    spool::{Blob, Spool, Window},
    tree::{Item, Tree},
};
use self::{
    sources::Sources,
    unpack::{Items, Selection},
};
use crate::{
    fetch::Fetcher,
    manifest::{Globs, suggestion},
    npm::{layout, lockfile::Install},
    provider::Provider,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Build,
    /// Only the closure is wanted, so a source that declares its files is not fetched.
    Lock,
}

pub struct Assembly {
    pub closure: Closure,
    pub tree: Tree,
    pub spool: Spool,
}

pub fn assemble(
    provider: &Provider,
    target: Target,
    purpose: Purpose,
    fetcher: &Fetcher,
) -> Result<Assembly> {
    let (maker, spool) = (provider.maker(), Spool::new(&fetcher.cache)?);
    let manifest = &maker.manifest;
    let mut tree = gather(maker, target, purpose, fetcher, &spool)?;
    for spanned in &manifest.patches {
        let patch = spanned.get_ref();
        if patch
            .targets
            .as_ref()
            .is_none_or(|targets| targets.contains(&target))
        {
            patch::apply(patch, &mut tree, &spool)
                .map_err(|error| maker.text.mistake_at(spanned.span().start, error))?;
        }
    }
    // A link may name the command, and only a closure can follow links.
    let command = tree.closure()?.resolve(&manifest.profile(target).command)?;
    tree.retain(|path, item| {
        if let Item::File(blob) = item {
            blob.executable |= path.as_str() == command || manifest.executable.matches(path);
        }
        !manifest.exclude.matches(path)
    });
    let assembly = Assembly {
        closure: tree.closure()?,
        tree,
        spool,
    };
    platform::check_names(&assembly.closure, target)?;
    let checked = assembly.check_command(&provider.manifest.profile(target).command, target);
    checked.map_err(|error| provider.text.mistake_in("command", error))?;
    Ok(assembly)
}

/// The files of every source, package and owned file, before any change to them.
pub fn gather(
    maker: &Provider,
    target: Target,
    purpose: Purpose,
    fetcher: &Fetcher,
    spool: &Spool,
) -> Result<Tree> {
    let (manifest, lockfile) = (&maker.manifest, maker.required_npm_lock()?);
    let mut installs = Vec::new();
    if let Some((lockfile, npm)) = lockfile.as_ref().zip(manifest.npm.as_ref()) {
        lockfile.check_replacements(npm)?;
        installs = lockfile.installs(npm, target)?;
    }
    let sources = Sources {
        provider: maker,
        all: manifest.sources(target).collect(),
        purpose,
        fetcher,
        spool,
    };
    fetcher.prefetch(
        sources
            .downloads()
            .iter()
            .chain(installs.iter().flat_map(|install| &install.download)),
    )?;

    // Sources are few and large, so they start first, and the other cores take the packages meanwhile.
    let from_sources = sources
        .outermost()
        .into_par_iter()
        .with_max_len(1)
        .map(|source| sources.files(source));
    let from_packages = installs.par_iter().with_max_len(1).map(|install| {
        package_files(install, &manifest.exclude, fetcher, spool)
            .with_context(|| format!("the package {}", install.id))
    });
    let mut gathered: Vec<Items> = from_sources.chain(from_packages).collect::<Result<_>>()?;

    // Node is the first source, if there is one.
    let node = if manifest.node.is_some() {
        gathered.remove(0)
    } else {
        Items::new()
    };
    let mut tree = Tree::default();
    gathered
        .into_iter()
        .flatten()
        .try_for_each(|(path, item)| tree.insert(path, item))?;
    layout::link_bins(&mut tree, spool, &installs)?;
    for (path, bytes) in maker.owned_files()? {
        tree.insert(
            path,
            Item::File(spool.add_bytes(&bytes, bytes.starts_with(b"#!"))?),
        )?;
    }
    node.into_iter()
        .try_for_each(|(path, item)| insert_of_node(&mut tree, path, item, target))?;
    Ok(tree)
}

/// Node brings a `LICENSE`, and gives way to the agent's own.
fn insert_of_node(tree: &mut Tree, path: PackPath, item: Item, target: Target) -> Result<()> {
    if path.as_str() != "LICENSE" {
        return tree.insert(path, item);
    }
    let is_namesake =
        |other: &PackPath| *other != path && other.as_str().eq_ignore_ascii_case(path.as_str());
    let collides = target.os() == "darwin" && tree.paths().any(is_namesake);
    if collides || tree.insert(path, item.clone()).is_err() {
        tree.insert("LICENSE.node".parse()?, item)?;
    }
    Ok(())
}

fn package_files(
    install: &Install,
    exclude: &Globs,
    fetcher: &Fetcher,
    spool: &Spool,
) -> Result<Items> {
    let Some(download) = &install.download else {
        return Ok(Items::new());
    };
    let place = |path: &PackPath| format!("{}/{path}", install.folder).parse::<PackPath>();
    let wants = |path: &PackPath| !place(path).is_ok_and(|path| exclude.matches(&path));
    let selection = Selection {
        strip: 1,
        wants: &wants,
        count: None,
        hardlinks: false,
    };
    let items = unpack::archive(spool, Window::whole(&fetcher.open(download)?)?, &selection)?;
    layout::as_installed(
        items
            .into_iter()
            .map(|(path, item)| Ok((place(&path)?, item)))
            .collect::<Result<_>>()?,
    )
}

impl Assembly {
    fn check_command(&self, command: &PackPath, target: Target) -> Result<()> {
        let blob = self
            .closure
            .resolve(command)?
            .parse()
            .ok()
            .and_then(|path| self.tree.file(&path));
        let blob = blob.with_context(|| {
            let hint = self.hint_for(command);
            format!("the command must be a file inside the pack, and there is no {command} for {target}{hint}")
        })?;
        ensure!(
            blob.executable,
            "{command} is not executable; list it in `executable` where the files are made"
        );
        let startable = self
            .spool
            .head(blob)?
            .map_or(Ok(()), |head| platform::check_startable(&head, target));
        startable.map_err(|error| anyhow::anyhow!("{command} {error}"))
    }

    /// What may have been meant by a command that the pack does not have.
    fn hint_for(&self, command: &PackPath) -> String {
        let paths = || self.closure.files().map(|file| &file.path);
        if let Some(namesake) = paths().find(|path| path.split().1 == command.split().1) {
            return format!("; did you mean `{namesake}`?");
        }
        match suggestion(command.as_str(), paths().map(PackPath::as_str)) {
            _ if command.split().1.contains(' ') => "; give each argument separately".into(),
            none if none.is_empty() => {
                "; to use a program of the host, write a #! script that starts it".into()
            }
            similar => similar,
        }
    }
}
