//! A `[[patch]]`.

use acpack_format::{Digest, PackPath, Target};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A change to one text file, pinned by its digests before and after.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    pub path: PackPath,
    /// The targets whose file is changed. Without this, all.
    pub targets: Option<Vec<Target>>,
    /// The file's digest before the edits. Leave it out, and `pack lock` says what it is.
    pub before: Option<Digest>,
    /// The file's digest after the edits. Leave it out, and `pack lock` says what it is.
    pub after: Option<Digest>,
    #[serde(rename = "edit")]
    pub edits: Vec<Edit>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    /// Text that occurs exactly once.
    pub find: String,
    pub replace: String,
}

impl Edit {
    /// The text after this edit. The error is how often `find` occurs, if that is not once.
    pub fn apply(&self, text: &str) -> Result<String, usize> {
        match text.matches(self.find.as_str()).count() {
            1 => Ok(text.replacen(self.find.as_str(), &self.replace, 1)),
            count => Err(count),
        }
    }
}

impl Patch {
    pub fn is_for(&self, target: Target) -> bool {
        self.targets
            .as_ref()
            .is_none_or(|targets| targets.contains(&target))
    }
}
