//! The manifest: what people write about a provider. Its doc comments are also its JSON Schema's descriptions.

mod duplicates;
mod globs;
mod npm;
mod patch;
mod source;
mod targets;

use std::collections::{BTreeMap, BTreeSet};

use acpack_format::{
    Digest, Name, PackPath, Profile, Status, Target,
    profile::{Terminal, Variable},
    stored::MAX_PROFILE_BYTES,
    template::Template,
};
use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Spanned;
use ureq::http::HeaderName;

pub use self::{
    globs::Globs,
    npm::Npm,
    patch::{Edit, Patch},
    source::{Declared, Source, Within},
    targets::Supported,
};
use crate::text_file::Text;

const MAX_VERSION_BYTES: usize = 128;
const MAX_SOURCES: usize = 256;

/// How to build a provider's pack, and how its agent starts.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// The agent's version. It is part of the pack's address.
    pub version: String,
    /// Whether people have approved the provider. A bare `pack build` builds those that are qualified.
    #[serde(default)]
    pub status: Status,
    /// The targets that it runs on. Without this, `linux-arm64` counts only once it is named or locked.
    targets: Option<Vec<Target>>,
    /// What `targets`, or its absence, comes to.
    #[serde(skip)]
    pub supported: Supported,
    /// Use the files of this other provider, and bring only a profile.
    pub files_of: Option<Name>,
    /// A release of Node that `pack` has pins for. It goes to `bin/node`.
    pub node: Option<String>,
    /// Patterns of files to leave out.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub exclude: Globs,
    /// Patterns of files to make executable.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub executable: Globs,
    pub npm: Option<Npm>,
    #[serde(default, rename = "source")]
    #[schemars(with = "Vec<Source>")]
    sources: Vec<Spanned<Source>>,
    #[serde(default, rename = "patch")]
    #[schemars(with = "Vec<Patch>")]
    pub patches: Vec<Spanned<Patch>>,
    /// Closure digests that are known already, by target. `pack lock` then needs no download; the build checks them.
    #[serde(default)]
    pub published: BTreeMap<Target, Digest>,
    profile: Profile,
    /// Changes to the profile for one target.
    #[serde(default)]
    profile_for: BTreeMap<Target, ProfileChange>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ProfileChange {
    /// Replaces the profile's command.
    command: Option<PackPath>,
    /// Replaces the profile's arguments.
    args: Option<Vec<Template>>,
    /// Replaces the profile's terminal interface.
    terminal: Option<Terminal>,
    /// Adds to the profile's environment.
    #[serde(default)]
    env: BTreeMap<Variable, Template>,
}

/// The sources of each release of Node that `node` may name.
pub fn node_releases() -> Result<BTreeMap<String, Vec<Spanned<Source>>>> {
    Ok(toml::from_str(include_str!("node.toml"))?)
}

/// The manifest's `[[source]]` tables as they are written: unchecked, and without those that `node` stands for.
pub fn written_sources(text: &Text) -> Result<Vec<Spanned<Source>>> {
    #[derive(Deserialize)]
    struct Written {
        #[serde(default)]
        source: Vec<Spanned<Source>>,
    }
    Ok(text.toml::<Written>()?.source)
}

impl Manifest {
    pub fn parse(text: &Text) -> Result<Self> {
        let mut manifest: Self = text.toml()?;
        manifest.supported = match &manifest.targets {
            Some(listed) => Supported::Only(listed.clone()),
            None => Supported::implied_by(manifest.named_targets()),
        };
        manifest.check(text)?;
        duplicates::refuse(text, &serde_json::to_value(&manifest)?)?;
        if let Some(version) = &manifest.node {
            let mut releases = node_releases()?;
            let known = releases.keys().cloned().collect::<Vec<_>>().join(" or ");
            let Some(node_sources) = releases.remove(version) else {
                let advice = format!("use Node {known}, or bring another as a [[source]]");
                return Err(text.mistake_in("node", advice));
            };
            manifest.sources.splice(..0, node_sources);
        }
        Ok(manifest)
    }

    /// For a manifest with `files_of`: the other manifest must have provided for a target that this one may gain.
    pub fn borrow_files_of(&mut self, other: &Self) {
        if self.supported == Supported::Any && !other.supported.contains(Target::LinuxArm64) {
            self.supported = Supported::Only(Target::ORIGINAL.to_vec());
        }
    }

    /// The targets that a source, a patch or a table singles out.
    fn named_targets(&self) -> BTreeSet<Target> {
        let mut named = BTreeSet::new();
        for source in &self.sources {
            named.extend(source.get_ref().targets.iter().flatten());
        }
        for patch in &self.patches {
            named.extend(patch.get_ref().targets.iter().flatten());
        }
        named.extend(self.published.keys());
        named.extend(self.profile_for.keys());
        named
    }

    pub fn sources(&self, target: Target) -> impl Iterator<Item = &Source> {
        self.sources
            .iter()
            .map(Spanned::get_ref)
            .filter(move |source| source.is_for(target))
    }

    pub fn profile(&self, target: Target) -> Profile {
        let mut profile = self.profile.clone();
        if let Some(change) = self.profile_for.get(&target).cloned() {
            profile.command = change.command.unwrap_or(profile.command);
            profile.args = change.args.unwrap_or(profile.args);
            profile.terminal = change.terminal.or(profile.terminal);
            profile.env.extend(change.env);
        }
        profile
    }

    /// The JSON Schema, as it is shipped.
    pub fn schema() -> String {
        let generator = schemars::generate::SchemaSettings::draft07().into_generator();
        let schema = generator.into_root_schema_for::<Self>();
        format!("{:#}\n", schema.as_value())
    }

    fn check(&self, text: &Text) -> Result<()> {
        let require = |holds: bool, key: &str, message: &str| {
            if holds {
                Ok(())
            } else {
                Err(text.mistake_in(key, message))
            }
        };
        let mut targets = Target::ALL.to_vec();
        targets.retain(|&target| self.supported.contains(target));
        let version = self.version.as_bytes();
        require(
            (1..=MAX_VERSION_BYTES).contains(&version.len())
                && version.iter().all(u8::is_ascii_graphic),
            "version",
            &format!(
                "a version has 1 to {MAX_VERSION_BYTES} ASCII characters and no space, such as \"1.2.3\""
            ),
        )?;
        require(
            !targets.is_empty(),
            "targets",
            "name a target, or remove this line for all",
        )?;
        require(
            self.sources.len() <= MAX_SOURCES,
            "[[source]]",
            &format!("the limit is {MAX_SOURCES} sources"),
        )?;
        let fits =
            |&target: &Target| self.profile(target).to_json().len() as u64 <= MAX_PROFILE_BYTES;
        let over = format!(
            "the profile is over the limit of {MAX_PROFILE_BYTES} bytes; put large files in the pack"
        );
        require(targets.iter().all(fits), "[profile", &over)?;
        for (name, credential) in &self.profile.credentials {
            let advice = format!(
                "the header of {name} must be only a header's name, such as \"authorization\""
            );
            require(
                credential
                    .headers()
                    .all(|header| header.parse::<HeaderName>().is_ok()),
                &format!("[profile.credentials.{name}"),
                &advice,
            )?;
        }
        let has_files = self.node.is_some() || self.npm.is_some() || !self.sources.is_empty();
        let changes_files =
            !self.patches.is_empty() || !self.exclude.is_empty() || !self.executable.is_empty();
        let describes_files = has_files || changes_files || !self.published.is_empty();
        require(
            self.files_of.is_none() || !describes_files,
            "files_of",
            "with files_of, a manifest has only version, status, targets and [profile]; remove the rest",
        )?;
        let sources: Vec<&Source> = self.sources.iter().map(Spanned::get_ref).collect();
        for (index, source) in self.sources.iter().enumerate() {
            let checked = source.get_ref().check(&sources[..index], &targets);
            checked.map_err(|error| text.mistake_at(source.span().start, error))?;
        }
        Ok(())
    }
}
