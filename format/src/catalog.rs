//! The catalog: the trusted folder that says which address a provider's name stands for.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    fmt, fs,
    io::{self, Read},
    path::{Path, PathBuf},
    str::FromStr,
};

use include_dir::{Dir, include_dir};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Digest, Invalid, Name, Target, shell_word};

static MANIFESTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/../manifests");
static CLOSURES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../closures");

const MAX_FILE_BYTES: usize = 64 << 20;

/// What `pack lock` found for a provider: `closures/NAME/pins.toml`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pins {
    #[serde(default)]
    pub targets: BTreeMap<Target, Pin>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    pub address: Digest,
    pub closure: Digest,
    pub profile: Digest,
}

/// Whether people have approved a provider. Only an edit to its manifest changes it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Candidate,
    Qualified,
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// PACK on a command line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PackRef {
    Provider(Name),
    Address(Digest),
}

impl FromStr for PackRef {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        require!(
            Digest::from_hex(text).is_err(),
            "an address starts with its algorithm: write sha256:{text}"
        );
        if text.contains(':') {
            text.parse().map(Self::Address)
        } else {
            text.parse().map(Self::Provider)
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum CatalogError {
    #[error(
        "{catalog} has no provider {name}; it has: {known}. Name another catalog with --catalog"
    )]
    UnknownProvider {
        catalog: Catalog,
        name: Name,
        known: String,
    },
    #[error(
        "{name} has no pin for {target}; run: pack lock {name} --target {target} --catalog {}",
        shell_word(folder)
    )]
    NoPin {
        name: Name,
        target: Target,
        folder: PathBuf,
    },
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{}: {cause}", path.display())]
    Parse {
        path: PathBuf,
        cause: Box<toml::de::Error>,
    },
}

#[derive(Debug, Clone)]
pub enum Catalog {
    BuiltIn,
    Folder(PathBuf),
}

impl Catalog {
    pub fn manifest_path(name: &Name) -> PathBuf {
        format!("manifests/{name}/manifest.toml").into()
    }

    pub fn pins_path(name: &Name) -> PathBuf {
        format!("closures/{name}/pins.toml").into()
    }

    /// A file's place, for messages and for writing.
    pub fn locate(&self, path: &Path) -> PathBuf {
        match self {
            Self::BuiltIn => path.to_owned(),
            Self::Folder(root) => root.join(path),
        }
    }

    /// The file at `path`, which starts with `manifests/` or `closures/`, if there is one.
    pub fn read(&self, path: &Path) -> Result<Option<Cow<'static, [u8]>>, CatalogError> {
        match self {
            Self::BuiltIn => Ok([("manifests", &MANIFESTS), ("closures", &CLOSURES)]
                .into_iter()
                .find_map(|(top, folder)| folder.get_file(path.strip_prefix(top).ok()?))
                .map(|file| file.contents().into())),
            Self::Folder(root) => match read_file(&root.join(path)) {
                Ok(bytes) => Ok(Some(bytes.into())),
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
                Err(cause) => Err(CatalogError::Read {
                    path: root.join(path),
                    cause,
                }),
            },
        }
    }

    /// Every file beneath `folder`, which starts with `manifests/`. An absent folder has none.
    pub fn files_beneath(&self, folder: &Path) -> Result<Vec<PathBuf>, CatalogError> {
        let children: Vec<(PathBuf, bool)> = match self {
            Self::BuiltIn => {
                let found = folder
                    .strip_prefix("manifests")
                    .ok()
                    .and_then(|inner| MANIFESTS.get_dir(inner));
                let entries = found.into_iter().flat_map(Dir::entries);
                entries
                    .map(|entry| {
                        (
                            Path::new("manifests").join(entry.path()),
                            entry.as_dir().is_some(),
                        )
                    })
                    .collect()
            }
            Self::Folder(root) => {
                let child = |entry: fs::DirEntry| {
                    Ok((folder.join(entry.file_name()), entry.file_type()?.is_dir()))
                };
                match fs::read_dir(root.join(folder))
                    .and_then(|entries| entries.map(|entry| child(entry?)).collect())
                {
                    Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
                    listed => listed.map_err(|cause| CatalogError::Read {
                        path: root.join(folder),
                        cause,
                    })?,
                }
            }
        };
        let mut files = Vec::new();
        for (path, is_folder) in children {
            files.extend(if is_folder {
                self.files_beneath(&path)?
            } else {
                vec![path]
            });
        }
        files.sort();
        Ok(files)
    }

    fn read_toml<T: DeserializeOwned>(&self, path: &Path) -> Result<Option<T>, CatalogError> {
        let parsed = self
            .read(path)?
            .map(|bytes| toml::from_slice(&bytes))
            .transpose();
        parsed.map_err(|cause| CatalogError::Parse {
            path: self.locate(path),
            cause: Box::new(cause),
        })
    }

    pub fn providers(&self) -> Result<Vec<Name>, CatalogError> {
        let folders: Vec<PathBuf> = match self {
            Self::BuiltIn => MANIFESTS
                .dirs()
                .map(|folder| folder.path().to_owned())
                .collect(),
            Self::Folder(root) => {
                let path = root.join("manifests");
                let remedy = "--catalog and ACPACK_CATALOG must name the folder that holds manifests/ and closures/";
                let advised =
                    |cause: io::Error| io::Error::new(cause.kind(), format!("{cause}; {remedy}"));
                folders_in(&path).map_err(|cause| CatalogError::Read {
                    path,
                    cause: advised(cause),
                })?
            }
        };
        let mut names: Vec<Name> = folders
            .iter()
            .filter_map(|path| path.file_name()?.to_str()?.parse().ok())
            .collect();
        names.sort();
        Ok(names)
    }

    pub fn unknown_provider(&self, name: &Name) -> CatalogError {
        match self.providers() {
            Ok(names) => {
                let known = names
                    .iter()
                    .map(Name::as_str)
                    .collect::<Vec<_>>()
                    .join(", ");
                let known = if known.is_empty() {
                    "none".into()
                } else {
                    known
                };
                CatalogError::UnknownProvider {
                    catalog: self.clone(),
                    name: name.clone(),
                    known,
                }
            }
            Err(error) => error,
        }
    }

    pub fn status(&self, name: &Name) -> Result<Status, CatalogError> {
        #[derive(Deserialize)]
        struct Manifest {
            #[serde(default)]
            status: Status,
        }
        let manifest: Option<Manifest> = self.read_toml(&Self::manifest_path(name))?;
        manifest
            .map(|manifest| manifest.status)
            .ok_or_else(|| self.unknown_provider(name))
    }

    /// Empty for a provider that was never locked.
    pub fn pins(&self, name: &Name) -> Result<Pins, CatalogError> {
        Ok(self.read_toml(&Self::pins_path(name))?.unwrap_or_default())
    }

    /// The address that PACK stands for. It comes from the catalog or the caller, never from a store.
    pub fn resolve(&self, pack: &PackRef, target: Target) -> Result<Digest, CatalogError> {
        match pack {
            PackRef::Address(address) => Ok(*address),
            PackRef::Provider(name) => match self.pins(name)?.targets.get(&target) {
                Some(pin) => Ok(pin.address),
                None => {
                    let folder = if let Self::Folder(root) = self {
                        root.clone()
                    } else {
                        "DIR".into()
                    };
                    self.status(name).and(Err(CatalogError::NoPin {
                        name: name.clone(),
                        target,
                        folder,
                    }))
                }
            },
        }
    }

    /// The provider's status, if the catalog pins this address for it.
    pub fn status_of(&self, name: &Name, address: Digest) -> Result<Option<Status>, CatalogError> {
        let pinned = self
            .pins(name)?
            .targets
            .values()
            .any(|pin| pin.address == address);
        pinned.then(|| self.status(name)).transpose()
    }
}

/// Reads a file that people wrote, and no more of it than the limit.
pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if fs::File::open(path)?
        .take(MAX_FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?
        > MAX_FILE_BYTES
    {
        return Err(io::Error::other(format!(
            "it is over the limit of {MAX_FILE_BYTES} bytes"
        )));
    }
    Ok(bytes)
}

/// All of them or an error: `pack gc` removes the packs of a provider that is missing here.
fn folders_in(parent: &Path) -> io::Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for entry in fs::read_dir(parent)? {
        let path = entry?.path();
        match fs::metadata(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            found => folders.extend(found?.is_dir().then_some(path)),
        }
    }
    Ok(folders)
}

impl fmt::Display for Catalog {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::BuiltIn => formatter.write_str("the built-in catalog"),
            Self::Folder(root) => write!(formatter, "the catalog {}", root.display()),
        }
    }
}
