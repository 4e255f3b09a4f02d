//! An npm registry of the test's own.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use acpack_tests::mock::server::{Server, ok, status};
use base64::prelude::*;
use serde_json::{Value, json};
use sha2::{Digest, Sha512};

use crate::{fixtures::CatalogWorld, tarball::Tar};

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
        fields["name"] = name.into();
        fields["version"] = version.into();
        let tarball = files
            .file("package/package.json", fields.to_string())
            .gzip();
        Self { fields, tarball }
    }

    pub fn bare(id: &str, fields: Value) -> Self {
        Self::new(id, fields, Tar::default())
    }

    pub fn name(&self) -> &str {
        self.fields["name"].as_str().unwrap()
    }

    pub fn version(&self) -> &str {
        self.fields["version"].as_str().unwrap()
    }

    pub fn integrity(&self) -> String {
        let digest = Sha512::digest(&self.tarball);
        format!("sha512-{}", BASE64_STANDARD.encode(digest))
    }

    /// Where registries usually keep it.
    fn usual_path(&self) -> String {
        let name = self.name();
        let unscoped = name.rsplit('/').next().unwrap();
        format!("/{name}/-/{unscoped}-{}.tgz", self.version())
    }

    /// Its entry in a `package-lock.json`.
    pub fn locked(&self) -> Value {
        let mut entry = self.fields.clone();
        entry["integrity"] = self.integrity().into();
        entry
    }
}

/// Serves each tarball at its usual path with `prefix` before it, and demands `token` if given.
pub fn start(packages: &[Package], prefix: &'static str, token: Option<&'static str>) -> Server {
    // The pages hold the server's URL, so they can be made only once it has started.
    let pages = Arc::new(OnceLock::<Pages>::new());
    let served = pages.clone();
    let server = Server::start(move |request| {
        if let Some(token) = token
            && request.headers.get("authorization") != Some(&format!("Bearer {token}"))
        {
            return status(401, "");
        }
        match served.wait().get(&request.path.replace("%2f", "/")) {
            Some(bytes) => ok(bytes),
            None => status(404, ""),
        }
    });
    pages.set(pages_of(packages, &server.url, prefix)).unwrap();
    server
}

/// The body that is served at each path.
type Pages = BTreeMap<String, Vec<u8>>;

fn pages_of(packages: &[Package], url: &str, prefix: &str) -> Pages {
    let mut pages = Pages::new();
    let mut packuments = BTreeMap::new();
    for package in packages {
        let path = format!("{prefix}{}", package.usual_path());
        let mut metadata = package.fields.clone();
        // A package may bring a `dist` of its own, to be listed with other digests.
        if metadata["dist"].is_null() {
            metadata["dist"] = json!({ "integrity": package.integrity() });
        }
        metadata["dist"]["tarball"] = format!("{url}{path}").into();
        let packument = packuments
            .entry(package.name())
            .or_insert(json!({ "name": package.name() }));
        packument["dist-tags"]["latest"] = package.version().into();
        packument["versions"][package.version()] = metadata;
        pages.insert(path, package.tarball.clone());
    }
    for (name, packument) in packuments {
        pages.insert(format!("/{name}"), packument.to_string().into_bytes());
    }
    pages
}

pub fn use_registry(world: &CatalogWorld, server: &Server) {
    world.write("home/.npmrc", format!("registry={}/\n", server.url));
}

/// A world whose `demo` depends on `top@1.0.0`, with the lock that npm would have written. `more`
/// is added to the manifest.
pub fn locked_world(mut entries: Value, more: &str) -> CatalogWorld {
    let world = CatalogWorld::new(&format!("[npm]\ndependencies.top = \"1.0.0\"\n{more}"));
    let dependencies = json!({ "top": "1.0.0" });
    entries[""] = json!({ "dependencies": dependencies });
    let package_json =
        json!({ "name": "pack", "private": true, "dependencies": dependencies, "overrides": {} });
    world.write(
        "catalog/closures/demo/package.json",
        package_json.to_string(),
    );
    world.write(
        "catalog/closures/demo/package-lock.json",
        json!({ "lockfileVersion": 3, "packages": entries }).to_string(),
    );
    world
}

/// The package `top`, and a world whose `demo` is locked to depend on it alone.
pub fn single_dependency() -> (Package, CatalogWorld) {
    let top = Package::bare("top@1.0.0", json!({}));
    let world = locked_world(json!({ "node_modules/top": top.locked() }), "");
    (top, world)
}
