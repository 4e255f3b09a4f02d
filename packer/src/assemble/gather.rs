//! Collects the files of a provider's sources, its packages and its own folder into one tree.

use acpack_format::{PackPath, Target};
use anyhow::{Context, Result};
use rayon::prelude::*;

use super::{
    npm_layout,
    sources::{Purpose, Sources},
    spool::Spool,
    tree::{Item, Items, Tree},
    unpack::{self, Selection},
    window::Window,
};
use crate::{fetch::Fetcher, manifest::Globs, npm::lockfile::Install, provider::Provider};

/// The files of every source, package and owned file, before any change to them.
pub fn gather(
    file_provider: &Provider,
    target: Target,
    purpose: Purpose,
    fetcher: &Fetcher,
    spool: &Spool,
) -> Result<Tree> {
    let manifest = &file_provider.manifest;
    let lockfile = file_provider.required_npm_lock()?;
    let mut installs = Vec::new();
    if let Some(lockfile) = &lockfile
        && let Some(npm) = &manifest.npm
    {
        lockfile.check_replacements(npm)?;
        installs = lockfile.installs(npm, target)?;
    }
    let sources = Sources {
        provider: file_provider,
        all: manifest.sources(target).collect(),
        purpose,
        fetcher,
        spool,
    };
    let package_downloads = installs
        .iter()
        .filter_map(|install| install.download.as_ref());
    fetcher.prefetch(sources.downloads().iter().chain(package_downloads))?;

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
    for (path, item) in gathered.into_iter().flatten() {
        tree.insert(path, item)?;
    }
    npm_layout::link_bins(&mut tree, spool, &installs)?;
    for (path, bytes) in file_provider.owned_files()? {
        let is_script = bytes.starts_with(b"#!");
        tree.insert(path, Item::File(spool.add_bytes(&bytes, is_script)?))?;
    }
    for (path, item) in node {
        insert_node_file(&mut tree, path, item, target)?;
    }
    Ok(tree)
}

/// Node's `LICENSE` becomes `LICENSE.node` if the agent has one of its own.
fn insert_node_file(tree: &mut Tree, path: PackPath, item: Item, target: Target) -> Result<()> {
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
    let tarball = fetcher.open(download)?;
    let mut items = unpack::archive(spool, Window::whole(&tarball)?, &selection)?;
    for (path, _) in &mut items {
        *path = place(path)?;
    }
    npm_layout::as_installed(items)
}
