//! Why a pack cannot be read or written.

use std::{
    io,
    path::{Path, PathBuf},
};

use crate::digest::Digest;

#[derive(Debug, thiserror::Error)]
pub enum PackError {
    #[error("the store {} does not hold {address}", store.display())]
    Missing { store: PathBuf, address: Digest },
    #[error("the pack is damaged: {0}")]
    Damaged(String),
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
}

pub(crate) fn reading(path: &Path) -> impl FnOnce(io::Error) -> PackError {
    move |cause| PackError::Read {
        path: path.to_owned(),
        cause,
    }
}

pub(crate) fn writing(path: &Path) -> impl FnOnce(io::Error) -> PackError {
    move |cause| PackError::Write {
        path: path.to_owned(),
        cause,
    }
}
