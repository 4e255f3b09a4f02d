//! The catalog: the trusted folder that says which address a provider's name stands for.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    fmt, fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use include_dir::{Dir, include_dir};
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    description::Name,
    digest::Digest,
    pack_ref::PackRef,
    pins::{Pins, Status},
    target::Target,
    text::shell_word,
};

static MANIFESTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/../manifests");
static CLOSURES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../closures");

const MAX_FILE_BYTES: usize = 64 << 20;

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
        "{catalog} has pins for {name} but no manifest. Pins are enough to launch a pack that was pulled or \
         imported; to lock or build one, restore {}",
        catalog.locate(&Catalog::manifest_path(name)).display()
    )]
    NoManifest { catalog: Catalog, name: Name },
    #[error(
        "{name} has no pin for {target}; run: pack lock {name} --target {target} --catalog {}",
        shell_word(folder)
    )]
    NoPin {
        name: Name,
        target: Target,
        folder: PathBuf,
    },
    #[error(
        "{name} has no pin for {target} in {catalog}; lock that target where the manifest is, and copy the pins again"
    )]
    OnlyOtherPins {
        catalog: Catalog,
        name: Name,
        target: Target,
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
            Self::BuiltIn => Ok(built_in_file(path).map(Cow::Borrowed)),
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
        let children = match self {
            Self::BuiltIn => built_in_children(folder),
            Self::Folder(root) => match children_on_disk(root, folder) {
                Ok(children) => children,
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
                Err(cause) => {
                    let path = root.join(folder);
                    return Err(CatalogError::Read { path, cause });
                }
            },
        };
        let mut files = Vec::new();
        for child in children {
            if child.is_folder {
                files.extend(self.files_beneath(&child.path)?);
            } else {
                files.push(child.path);
            }
        }
        files.sort();
        Ok(files)
    }

    fn read_toml<T: DeserializeOwned>(&self, path: &Path) -> Result<Option<T>, CatalogError> {
        let Some(bytes) = self.read(path)? else {
            return Ok(None);
        };
        let value = toml::from_slice(&bytes).map_err(|cause| CatalogError::Parse {
            path: self.locate(path),
            cause: Box::new(cause),
        })?;
        Ok(Some(value))
    }

    /// The providers that have a manifest, pins, or both.
    pub fn providers(&self) -> Result<Vec<Name>, CatalogError> {
        let folders = match self {
            Self::BuiltIn => MANIFESTS
                .dirs()
                .map(|folder| folder.path().to_owned())
                .collect(),
            Self::Folder(root) => provider_folders(root)?,
        };
        let mut names = BTreeSet::new();
        for folder in folders {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            if let Ok(name) = name.parse()
                && (self.has_manifest(&name)? || self.has_pins(&name)?)
            {
                names.insert(name);
            }
        }
        Ok(names.into_iter().collect())
    }

    pub fn has_manifest(&self, name: &Name) -> Result<bool, CatalogError> {
        Ok(self.read(&Self::manifest_path(name))?.is_some())
    }

    fn has_pins(&self, name: &Name) -> Result<bool, CatalogError> {
        Ok(self.read(&Self::pins_path(name))?.is_some())
    }

    /// The error for a provider whose manifest is not there.
    pub fn missing_manifest(&self, name: &Name) -> CatalogError {
        let providers = match self.providers() {
            Ok(providers) => providers,
            Err(error) => return error,
        };
        if providers.contains(name) {
            return CatalogError::NoManifest {
                catalog: self.clone(),
                name: name.clone(),
            };
        }
        let names: Vec<&str> = providers.iter().map(Name::as_str).collect();
        let known = if names.is_empty() {
            "none".into()
        } else {
            names.join(", ")
        };
        CatalogError::UnknownProvider {
            catalog: self.clone(),
            name: name.clone(),
            known,
        }
    }

    /// Only a manifest can say that a provider is qualified, so one without a manifest is a candidate.
    pub fn status(&self, name: &Name) -> Result<Status, CatalogError> {
        #[derive(Default, Deserialize)]
        struct Manifest {
            #[serde(default)]
            status: Status,
        }
        let manifest: Option<Manifest> = self.read_toml(&Self::manifest_path(name))?;
        Ok(manifest.unwrap_or_default().status)
    }

    /// Empty for a provider that was never locked.
    pub fn pins(&self, name: &Name) -> Result<Pins, CatalogError> {
        Ok(self.read_toml(&Self::pins_path(name))?.unwrap_or_default())
    }

    /// The address that PACK stands for. It comes from the catalog or the caller, never from a store.
    pub fn resolve(&self, pack: &PackRef, target: Target) -> Result<Digest, CatalogError> {
        let name = match pack {
            PackRef::Address(address) => return Ok(*address),
            PackRef::Provider(name) => name,
        };
        if let Some(pin) = self.pins(name)?.targets.get(&target) {
            return Ok(pin.address);
        }
        if !self.has_manifest(name)? {
            if self.has_pins(name)? {
                return Err(CatalogError::OnlyOtherPins {
                    catalog: self.clone(),
                    name: name.clone(),
                    target,
                });
            }
            return Err(self.missing_manifest(name));
        }
        let folder = match self {
            Self::Folder(root) => root.clone(),
            Self::BuiltIn => "DIR".into(),
        };
        Err(CatalogError::NoPin {
            name: name.clone(),
            target,
            folder,
        })
    }

    /// The provider's status, if the catalog pins this address for it.
    pub fn status_of(&self, name: &Name, address: Digest) -> Result<Option<Status>, CatalogError> {
        let pins = self.pins(name)?;
        if !pins.targets.values().any(|pin| pin.address == address) {
            return Ok(None);
        }
        Ok(Some(self.status(name)?))
    }
}

/// Reads a file that people wrote, and no more of it than the limit.
pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = fs::File::open(path)?;
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(io::Error::other(format!(
            "it is over the limit of {MAX_FILE_BYTES} bytes"
        )));
    }
    Ok(bytes)
}

fn built_in_file(path: &Path) -> Option<&'static [u8]> {
    let file = match path.strip_prefix("manifests") {
        Ok(inner) => MANIFESTS.get_file(inner)?,
        Err(_) => CLOSURES.get_file(path.strip_prefix("closures").ok()?)?,
    };
    Some(file.contents())
}

/// An entry of one of the catalog's folders.
struct Child {
    /// Relative to the catalog.
    path: PathBuf,
    is_folder: bool,
}

fn built_in_children(folder: &Path) -> Vec<Child> {
    let inner = folder.strip_prefix("manifests").ok();
    let Some(found) = inner.and_then(|inner| MANIFESTS.get_dir(inner)) else {
        return Vec::new();
    };
    let mut children = Vec::new();
    for entry in found.entries() {
        children.push(Child {
            path: Path::new("manifests").join(entry.path()),
            is_folder: entry.as_dir().is_some(),
        });
    }
    children
}

fn children_on_disk(root: &Path, folder: &Path) -> io::Result<Vec<Child>> {
    let mut children = Vec::new();
    for entry in fs::read_dir(root.join(folder))? {
        let entry = entry?;
        children.push(Child {
            path: folder.join(entry.file_name()),
            is_folder: entry.file_type()?.is_dir(),
        });
    }
    Ok(children)
}

/// The folders under `manifests/` and `closures/`. A catalog may lack either of the two, but not both.
fn provider_folders(root: &Path) -> Result<Vec<PathBuf>, CatalogError> {
    let mut folders = Vec::new();
    let mut is_catalog = false;
    for path in [root.join("manifests"), root.join("closures")] {
        match folders_in(&path) {
            Ok(found) => {
                is_catalog = true;
                folders.extend(found);
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound && !path.is_symlink() => {}
            Err(cause) => return Err(CatalogError::Read { path, cause }),
        }
    }
    if !is_catalog {
        let remedy = "it has neither manifests/ nor closures/; --catalog and ACPACK_CATALOG must name the folder \
                      that holds them";
        return Err(CatalogError::Read {
            path: root.to_owned(),
            cause: io::Error::new(io::ErrorKind::NotFound, remedy),
        });
    }
    Ok(folders)
}

/// Gives every folder or an error, never a partial list: `pack gc` removes the packs of a provider that is
/// missing here.
fn folders_in(parent: &Path) -> io::Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for entry in fs::read_dir(parent)? {
        let path = entry?.path();
        match fs::metadata(&path) {
            Ok(metadata) if metadata.is_dir() => folders.push(path),
            Ok(_) => {}
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            Err(cause) => return Err(cause),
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
