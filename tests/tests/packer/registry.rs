//! An npm registry of the test's own.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use acpack_tests::mock::server::{Server, ok, status};
use base64::prelude::*;
use serde_json::{Value, json};
use sha2::{Digest, Sha512};

use crate::fixtures::{Shop, Tar};

#[derive(Clone)]
pub struct Package {
    /// Its `package.json`.
    pub fields: Value,
    pub tarball: Vec<u8>,
}

impl Package {
    /// `files` go beneath `package/`, by their own names.
    pub fn new(id: &str, mut fields: Value, files: Tar) -> Self {
        let (name, version) = id.rsplit_once('@').unwrap();
        (fields["name"], fields["version"]) = (name.into(), version.into());
        Self {
            tarball: files
                .file("package/package.json", fields.to_string())
                .gzip(),
            fields,
        }
    }

    pub fn bare(id: &str, fields: Value) -> Self {
        Self::new(id, fields, Tar::default())
    }

    pub fn name(&self) -> &str {
        self.fields["name"].as_str().unwrap()
    }

    pub fn integrity(&self) -> String {
        format!(
            "sha512-{}",
            BASE64_STANDARD.encode(Sha512::digest(&self.tarball))
        )
    }

    /// Where registries usually keep it.
    pub fn usual_path(&self) -> String {
        let (name, version) = (self.name(), self.fields["version"].as_str().unwrap());
        format!(
            "/{name}/-/{}-{version}.tgz",
            name.rsplit('/').next().unwrap()
        )
    }

    /// Its entry in a `package-lock.json`.
    pub fn locked(&self) -> Value {
        let mut entry = self.fields.clone();
        entry["integrity"] = self.integrity().into();
        entry
    }
}

/// Serves each tarball at its usual path with `prefix` before it.
pub fn start(packages: &[Package], prefix: &'static str, token: Option<&'static str>) -> Server {
    let pages = Arc::new(OnceLock::<BTreeMap<String, Vec<u8>>>::new());
    let served = pages.clone();
    let server =
        Server::start(
            move |request| match served.wait().get(&request.path.replace("%2f", "/")) {
                _ if token.is_some_and(|token| {
                    request.headers.get("authorization") != Some(&format!("Bearer {token}"))
                }) =>
                {
                    status(401, "")
                }
                Some(bytes) => ok(bytes),
                None => status(404, ""),
            },
        );
    let (mut all, mut packuments) = (BTreeMap::new(), BTreeMap::new());
    for package in packages {
        let (path, mut version) = (
            format!("{prefix}{}", package.usual_path()),
            package.fields.clone(),
        );
        version["dist"] =
            json!({ "tarball": format!("{}{path}", server.url), "integrity": package.integrity() });
        let packument = packuments
            .entry(format!("/{}", package.name()))
            .or_insert(json!({ "name": package.name() }));
        packument["dist-tags"]["latest"] = version["version"].clone();
        packument["versions"][package.fields["version"].as_str().unwrap()] = version;
        all.insert(path, package.tarball.clone());
    }
    all.extend(
        packuments
            .into_iter()
            .map(|(path, packument)| (path, packument.to_string().into_bytes())),
    );
    pages.set(all).unwrap();
    server
}

pub fn use_registry(shop: &Shop, server: &Server) {
    shop.write("home/.npmrc", format!("registry={}/\n", server.url));
}

/// A shop whose `demo` depends on `top@1.0.0`, with the lock that npm would have written. `more` is more manifest.
pub fn locked_shop(mut entries: Value, more: &str) -> Shop {
    let shop = Shop::new(&format!("[npm]\ndependencies.top = \"1.0.0\"\n{more}"));
    let dependencies = json!({ "top": "1.0.0" });
    entries[""] = json!({ "dependencies": dependencies });
    let package_json =
        json!({ "name": "pack", "private": true, "dependencies": dependencies, "overrides": {} });
    shop.write(
        "catalog/closures/demo/package.json",
        package_json.to_string(),
    );
    shop.write(
        "catalog/closures/demo/package-lock.json",
        json!({ "lockfileVersion": 3, "packages": entries }).to_string(),
    );
    shop
}
