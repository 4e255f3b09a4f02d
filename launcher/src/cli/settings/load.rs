//! Finding the settings file, and the tables of it that apply to a launch.

use std::{
    env,
    fmt::Display,
    fs::File,
    io::{self, ErrorKind, Read},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use acpack_format::Name;

use super::{file::SettingsFile, layers::Layers};
use crate::{
    cli::launch_options::LaunchOptions,
    host::{self, paths},
    policy::{Source, SourcedRule},
    refusal::{Code, OrRefuse, Refusal},
};

/// The file that `options` choose, if there is one.
pub fn load(options: &LaunchOptions) -> Result<Option<SettingsFile>, Refusal> {
    if options.no_settings {
        return Ok(None);
    }
    let Some(path) = options
        .settings
        .clone()
        .or_else(host::default_settings_file)
    else {
        return Ok(None);
    };
    let bytes = match read(&path) {
        Err(cause) if options.settings.is_none() && is_absent(&path, &cause) => return Ok(None),
        read => read.or_refuse(
            Code::SettingsInvalid,
            format_args!("read {}", path.display()),
        )?,
    };
    let home = env::home_dir().filter(|home| home.is_absolute());
    let home = home.map(|home| paths::resolve_if_present(&home).path);
    SettingsFile::parse(&path.to_string_lossy(), &bytes, home.as_deref()).map(Some)
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a FIFO would otherwise wait for a writer.
    let file = File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    file.take(SettingsFile::MAX_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn is_absent(path: &Path, cause: &io::Error) -> bool {
    match cause.kind() {
        // A link that leads nowhere stands for settings that the user has, and they may hold restrictions.
        ErrorKind::NotFound | ErrorKind::NotADirectory => !path.is_symlink(),
        // A container's user often has a HOME that is another's, and closed to it.
        ErrorKind::PermissionDenied => {
            let folder = path.parent().unwrap_or(path);
            folder.symlink_metadata().is_err()
        }
        _ => false,
    }
}

/// The file's layers for this provider and workspace, from the most general to the most particular.
pub fn applicable_layers(
    file: SettingsFile,
    provider: &Name,
    workspace: &Path,
) -> Result<Layers, Refusal> {
    let mut layers = Layers::default();
    layers.add(file.general)?;
    for mut table in file.providers {
        if table.subject == *provider {
            for setting in &mut table.settings {
                setting.is_specific = true;
            }
            layers.add(table.settings)?;
        } else {
            let reason = format!("this pack's provider is {provider}");
            layers
                .unused
                .push(skipped("provider", &table.subject, table.source, reason));
        }
    }

    let workspace = paths::resolve_if_present(workspace).path;
    let mut tables = file.workspaces;
    tables.sort_by_key(|table| table.subject.components().count());
    for table in tables {
        if workspace.starts_with(&table.subject) {
            layers.add(table.settings)?;
            continue;
        }
        // An agent may have made a link on the way, to draw another folder's grants to this one.
        let real = paths::resolve_if_present(&table.subject).path;
        if workspace.starts_with(&real) {
            return Err(Code::SettingsInvalid.because(format_args!(
                "{}: {} leads to {}; if you mean that folder, write its own path",
                table.source,
                table.subject.display(),
                real.display()
            )));
        }
        let reason = "it does not hold this workspace".to_owned();
        layers.unused.push(skipped(
            "workspace",
            table.subject.display(),
            table.source,
            reason,
        ));
    }
    Ok(layers)
}

/// A table that does not apply. `--explain` shows it, since its name may be mistyped.
fn skipped(group: &str, subject: impl Display, source: Source, reason: String) -> SourcedRule {
    SourcedRule {
        option: group.into(),
        value: Some(subject.to_string()),
        source,
        unused: Some(reason),
    }
}
