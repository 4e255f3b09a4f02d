//! A pack's bill of materials, as CycloneDX 1.6. It has no time and no serial number, so it is reproducible.

use acpack_format::{Catalog, Closure, Description, FileEntry, StoredPack};
use anyhow::Result;
use serde_json::{Value, json};
use url::form_urlencoded::byte_serialize;

use crate::{
    fetch::http,
    inventory::{self, Package},
    manifest::Source,
    package_id::package_folder,
    provider::Provider,
};

pub fn cyclonedx(pack: &StoredPack, closure: &Closure, catalog: &Catalog) -> Result<Value> {
    let Description {
        provider,
        version,
        target,
        ..
    } = &pack.description;
    let mut components = Vec::new();
    // Only a manifest knows the sources, and only one that pins this very pack describes it.
    if catalog.status_of(provider, pack.address)?.is_some() && catalog.has_manifest(provider)? {
        let provider = Provider::load(catalog, provider)?;
        for source in provider.file_provider().manifest.sources(*target) {
            components.push(source_component(source, version));
        }
    }
    let packages = inventory::packages(pack, closure)?;
    for (folder, package) in &packages {
        components.push(package_component(folder, package));
    }
    for file in closure.files() {
        let folder = package_folder(file.path.as_str());
        if folder.is_none_or(|folder| !packages.contains_key(folder)) {
            components.push(file_component(file));
        }
    }

    let references: Vec<&Value> = components
        .iter()
        .map(|component| &component["bom-ref"])
        .collect();
    let property =
        |name: &str, value: String| json!({ "name": format!("acpack:{name}"), "value": value });
    let tool =
        json!({ "type": "application", "name": "acpack", "version": env!("CARGO_PKG_VERSION") });
    Ok(json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "tools": { "components": [tool] },
            "component": {
                "type": "application",
                "bom-ref": pack.address,
                "name": provider,
                "version": version,
                "properties": [
                    property("address", pack.address.to_string()),
                    property("target", target.to_string()),
                    property("closure", pack.description.closure.to_string()),
                    property("profile", pack.description.profile.to_string()),
                ],
            },
        },
        "dependencies": [{ "ref": pack.address, "dependsOn": references }],
        "components": components,
    }))
}

fn source_component(source: &Source, pack_version: &str) -> Value {
    let version = source
        .version
        .as_ref()
        .or(source.npm.as_ref().map(|id| &id.version));
    let mut component = json!({
        "type": "application",
        "bom-ref": format!("source:{}", source.name),
        "name": source.name,
        "version": version.map_or(pack_version, String::as_str),
    });
    if let Some(integrity) = source.integrity {
        let algorithm = integrity.algorithm().replace("sha", "SHA-");
        component["hashes"] = json!([{ "alg": algorithm, "content": integrity.hex() }]);
    }
    if let Some(id) = &source.npm {
        component["purl"] = purl(&id.name, &id.version).into();
    }
    if !source.urls.is_empty() {
        let reference = |url| json!({ "type": "distribution", "url": http::shown(url) });
        component["externalReferences"] = source.urls.iter().map(reference).collect();
    }
    component
}

fn package_component(folder: &str, package: &Package) -> Value {
    let Package {
        name,
        version,
        license,
    } = package;
    // A licence is given by name, since packages write anything there and an id must be on SPDX's list.
    let licenses = match license {
        Some(name) => json!([{ "license": { "name": name } }]),
        None => json!([]),
    };
    json!({
        "type": "library",
        "bom-ref": format!("package:{folder}"),
        "name": name,
        "version": version,
        "purl": purl(name, version),
        "licenses": licenses,
        "evidence": { "occurrences": [{ "location": folder }] },
    })
}

fn file_component(FileEntry { path, sha256, .. }: &FileEntry) -> Value {
    json!({
        "type": "file",
        "bom-ref": format!("file:{path}"),
        "name": path,
        "hashes": [{ "alg": "SHA-256", "content": sha256.hex() }],
    })
}

fn purl(name: &str, version: &str) -> String {
    let encoded = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
    format!(
        "pkg:npm/{}@{}",
        name.split('/').map(encoded).collect::<Vec<_>>().join("/"),
        encoded(version)
    )
}
