//! The OCI image of a pack: one layer, which is its archive. Nothing in it depends on the time or the host.

use std::{collections::BTreeMap, fs::File};

use acpack_format::{Digest, StoredPack, Target, hash::FileHasher};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{origin::Origin, tee::Tee};
use crate::transfer;

const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG: &str = "application/vnd.oci.image.config.v1+json";
const LAYER: &str = "application/vnd.oci.image.layer.v1.tar+zstd";
/// Docker's two types have the same shape as OCI's, and a copy between registries may convert to them.
pub const MANIFEST_TYPES: [&str; 4] = [
    INDEX,
    MANIFEST,
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
];
const ADDRESS: &str = "acpack.address";

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    pub media_type: String,
    pub digest: Digest,
    pub size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platform: Option<Platform>,
}

impl Descriptor {
    fn of(media_type: &str, bytes: &[u8]) -> Self {
        Self {
            media_type: media_type.into(),
            digest: Digest::of(bytes),
            size: bytes.len() as u64,
            platform: None,
        }
    }

    pub fn target(&self) -> Option<Target> {
        Target::ALL
            .into_iter()
            .find(|&target| self.platform == Some(target.into()))
    }
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Platform {
    architecture: String,
    os: String,
}

impl From<Target> for Platform {
    fn from(target: Target) -> Self {
        let architecture = match target {
            Target::DarwinArm64 | Target::LinuxArm64 => "arm64",
            Target::DarwinX64 | Target::LinuxX64 => "amd64",
        };
        Self {
            architecture: architecture.into(),
            os: target.os().into(),
        }
    }
}

/// What a pull needs of an index or a manifest.
#[derive(Deserialize)]
pub struct Listing {
    /// Only an index has manifests.
    pub manifests: Option<Vec<Descriptor>>,
    #[serde(default)]
    pub layers: Vec<Descriptor>,
    annotations: Option<BTreeMap<String, String>>,
}

impl Listing {
    /// The pack that the manifest claims to hold.
    pub fn address(&self) -> Option<Digest> {
        self.annotations.as_ref()?.get(ADDRESS)?.parse().ok()
    }
}

/// A JSON blob or manifest.
pub struct Document {
    pub descriptor: Descriptor,
    pub json: Vec<u8>,
}

impl Document {
    fn new(media_type: &str, mut value: serde_json::Value) -> Self {
        value.sort_all_objects();
        let json = value.to_string().into_bytes();
        Self {
            descriptor: Descriptor::of(media_type, &json),
            json,
        }
    }

    pub fn index(manifests: &[Self], origin: &Origin) -> Self {
        let manifests: Vec<_> = manifests
            .iter()
            .map(|manifest| &manifest.descriptor)
            .collect();
        let mut index = json!({ "schemaVersion": 2, "mediaType": INDEX, "manifests": manifests });
        if !origin.annotations.is_empty() {
            index["annotations"] = json!(origin.annotations);
        }
        Self::new(INDEX, index)
    }
}

pub struct Image {
    pub layer: Descriptor,
    pub config: Document,
    pub manifest: Document,
}

impl Image {
    /// Verifies the pack, and writes its layer to `file`.
    pub fn of(pack: &StoredPack, origin: &Origin, file: &File) -> Result<Self> {
        let mut plain = FileHasher::default();
        let mut compressed = FileHasher::default();
        let mut encoder = transfer::Encoder::new(Tee::new(&mut compressed, file));
        transfer::write_tar(pack, Tee::new(&mut plain, &mut encoder))?;
        encoder.finish()?;
        let compressed = compressed.finish();
        let layer = Descriptor {
            digest: compressed.sha256,
            size: compressed.size,
            ..Descriptor::of(LAYER, &[])
        };

        let platform = Platform::from(pack.description.target);
        let mut labels = json!({
            ADDRESS: pack.address,
            "org.opencontainers.image.title": pack.description.provider,
            "org.opencontainers.image.version": pack.description.version,
        });
        for (name, value) in &origin.annotations {
            labels[name] = json!(value);
        }
        let created = "1970-01-01T00:00:00Z";
        let config = json!({
            "architecture": platform.architecture,
            "os": platform.os,
            "created": created,
            "config": { "Labels": labels },
            "rootfs": { "type": "layers", "diff_ids": [plain.finish().sha256] },
            "history": [{ "created": created, "created_by": "pack push" }],
        });
        let config = Document::new(CONFIG, config);
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": config.descriptor,
            "layers": [layer],
            "annotations": labels,
        });
        let mut manifest = Document::new(MANIFEST, manifest);
        manifest.descriptor.platform = Some(platform);
        Ok(Self {
            layer,
            config,
            manifest,
        })
    }
}
