//! What to download: where it comes from, and the digest that it must have.

use std::fmt;

use url::Url;

use super::{http, integrity::Integrity};
use crate::package_id::PackageId;

/// Where a download comes from.
#[derive(Debug, Clone)]
pub enum Remote {
    /// Mirrors, tried in order.
    Urls(Vec<Url>),
    Npm(PackageId),
}

impl fmt::Display for Remote {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Urls(urls) => {
                formatter.write_str(&urls.first().map(http::shown).unwrap_or_default())
            }
            Self::Npm(id) => id.fmt(formatter),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Download {
    pub remote: Remote,
    pub integrity: Integrity,
}
