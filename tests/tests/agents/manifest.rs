//! What the repository says about each provider, which the tests are compared with.

use std::fs;

use acpack_format::Profile;
use acpack_tests::binaries::repository;

pub fn profile(provider: &str) -> Profile {
    let path = repository().join(format!("manifests/{provider}/manifest.toml"));
    let manifest: toml::Table = fs::read_to_string(path).unwrap().parse().unwrap();
    manifest["profile"].clone().try_into().unwrap()
}

pub fn providers_page() -> String {
    fs::read_to_string(repository().join("docs/providers.md")).unwrap()
}
