//! Gathers a provider's files for one target. The result depends on the manifest, the lock and the sources alone.

pub mod archive;
pub mod budget;
mod command;
pub mod format;
mod gather;
mod npm_layout;
mod patch;
pub mod platform;
mod sources;
mod spool;
mod tree;
pub mod unpack;
mod window;

use acpack_format::{Closure, Target};
use anyhow::Result;

pub use self::{
    archive::clean_path,
    gather::gather,
    sources::Purpose,
    spool::Spool,
    tree::{Item, Tree},
    window::Window,
};
use crate::{fetch::Fetcher, provider::Provider};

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
    let file_provider = provider.file_provider();
    let spool = Spool::new(&fetcher.cache)?;
    let manifest = &file_provider.manifest;
    let mut tree = gather(file_provider, target, purpose, fetcher, &spool)?;
    for spanned in &manifest.patches {
        let patch = spanned.get_ref();
        if patch.is_for(target) {
            patch::apply(patch, &mut tree, &spool)
                .map_err(|error| file_provider.text.mistake_at(spanned.span().start, error))?;
        }
    }
    // A link may name the command, and only a closure can follow links.
    let unpruned = tree.closure()?;
    let mut commands = Vec::new();
    for command in manifest.profile(target).commands() {
        commands.push(unpruned.resolve(command)?);
    }
    tree.retain(|path, item| {
        if let Item::File(blob) = item {
            let is_command = commands.iter().any(|command| path.as_str() == command);
            blob.executable |= is_command || manifest.executable.matches(path);
        }
        !manifest.exclude.matches(path)
    });
    let closure = tree.closure()?;
    platform::check_names(&closure, target)?;
    let profile = provider.manifest.profile(target);
    command::check(&profile.command, target, &closure, &tree, &spool)
        .map_err(|error| provider.text.mistake_in("command", error))?;
    if let Some(terminal) = &profile.terminal {
        command::check(&terminal.command, target, &closure, &tree, &spool)
            .map_err(|error| provider.text.mistake_in("terminal", error))?;
    }
    Ok(Assembly {
        closure,
        tree,
        spool,
    })
}
