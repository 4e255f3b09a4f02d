//! The `[npm]` table.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{fetch::Integrity, package_id::PackageId};

/// Packages to install in `node_modules`, with all that they depend on.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Npm {
    /// As in `package.json`.
    pub dependencies: BTreeMap<String, String>,
    /// As in `package.json`: versions to hold indirect dependencies at.
    #[serde(default)]
    pub overrides: BTreeMap<String, serde_json::Value>,
    /// Packages to leave out, with all that only they depend on.
    #[serde(default)]
    pub omit: Vec<String>,
    #[serde(default)]
    pub replace: Vec<Replacement>,
}

/// Installs another tarball in place of one whose name, version and integrity all match.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Replacement {
    pub old: Tarball,
    pub new: Tarball,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tarball {
    /// `NAME@VERSION`.
    #[schemars(with = "String")]
    pub package: PackageId,
    #[schemars(with = "String")]
    pub integrity: Integrity,
}
