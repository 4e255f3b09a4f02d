//! A catalog of the test's own, and ways to read the packs that it builds.

use std::{
    collections::BTreeMap,
    fs,
    ops::Deref,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use acpack_format::Digest;
use acpack_tests::{Outcome, Run, World};
use serde_json::Value;

pub const SCRIPT: &str = "#!/bin/sh\necho agent\n";
pub const MANIFEST: &str = "catalog/manifests/demo/manifest.toml";
pub const PROFILE: &str = "[profile]\ncommand = \"agent\"\n";

/// A world with a catalog, whose provider is `demo`.
pub struct CatalogWorld(World);

impl Deref for CatalogWorld {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

impl CatalogWorld {
    pub fn empty() -> Self {
        Self(World::new())
    }

    /// `demo` owns the script `agent`. `middle` goes between its version and its profile.
    pub fn new(middle: &str) -> Self {
        let world = Self::empty();
        world.add_file("agent", SCRIPT);
        world.write_manifest(middle);
        world
    }

    /// `demo` has one source, the local `archive`, with these further `keys`.
    pub fn with_archive(archive: &[u8], keys: &str) -> Self {
        let world = Self::new(&format!(
            "[[source]]\nname = \"a\"\npath = \"archive\"\n{keys}"
        ));
        world.write("catalog/manifests/demo/archive", archive);
        world
    }

    pub fn write_manifest(&self, middle: &str) {
        self.write(MANIFEST, format!("version = \"1\"\n{middle}\n{PROFILE}"));
    }

    /// Adds a file to those that `demo` keeps beside its manifest.
    pub fn add_file(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        self.write(&format!("catalog/manifests/demo/files/{path}"), content)
    }

    pub fn edit(&self, file: &str, from: &str, to: &str) {
        let text = self.read(file);
        assert!(text.contains(from), "{file} has no {from:?}");
        self.write(file, text.replace(from, to));
    }

    /// `pack` with this catalog, and these arguments separated by spaces.
    pub fn cli(&self, args: &str) -> Command {
        let mut pack = self.pack();
        pack.env("ACPACK_CATALOG", self.path("catalog"))
            .args(args.split_whitespace());
        pack
    }

    pub fn run(&self, args: &str) -> Outcome {
        self.cli(args).run()
    }

    pub fn lock(&self) -> Outcome {
        self.run("lock demo")
    }

    pub fn build(&self) -> Outcome {
        self.run("build --candidate-providers=demo --json")
    }

    /// Locks and builds `demo`, and gives its address.
    pub fn lock_and_build(&self) -> String {
        self.lock().ok();
        let built = self.build().json();
        built[0]["address"].as_str().unwrap().to_owned()
    }

    pub fn stored(&self) -> Vec<Value> {
        self.run("list --json").json().as_array().unwrap().clone()
    }

    pub fn remove(&self, folder: &str) {
        acpack_format::scratch::remove_tree(&self.path(folder)).unwrap();
    }

    /// The files of `PACK [--target T]`, as [`tree`] gives them.
    pub fn files(&self, pack: &str) -> BTreeMap<String, String> {
        self.remove("out");
        self.cli(&format!("extract {pack}"))
            .arg(self.path("out"))
            .run()
            .ok();
        tree(&self.path("out"))
    }
}

/// Maps the path of each file and link under `root` to what [`describe`] says of it.
pub fn tree(root: &Path) -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    for entry in walkdir::WalkDir::new(root) {
        let entry = entry.unwrap();
        if !entry.file_type().is_dir() {
            let name = entry.path().strip_prefix(root).unwrap().to_str().unwrap();
            files.insert(name.to_owned(), describe(entry.path()));
        }
    }
    files
}

/// A link is `-> TARGET`. A file is its text, or its digest if it is long, with `*` in front if it
/// is executable.
fn describe(path: &Path) -> String {
    let metadata = fs::symlink_metadata(path).unwrap();
    if metadata.is_symlink() {
        return format!("-> {}", fs::read_link(path).unwrap().display());
    }
    let is_executable = metadata.permissions().mode() & 0o111 != 0;
    let mark = if is_executable { "*" } else { "" };
    let bytes = fs::read(path).unwrap();
    if bytes.len() > 200 {
        format!("{mark}{}", Digest::of(&bytes))
    } else {
        format!("{mark}{}", String::from_utf8_lossy(&bytes))
    }
}

pub fn names(files: &BTreeMap<String, String>) -> Vec<&str> {
    files.keys().map(String::as_str).collect()
}

/// The first bytes of a native executable for `target`.
pub fn native(target: &str) -> Vec<u8> {
    let head: &[u8] = match target {
        "linux-x64" => b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03\0\x3e\0",
        "linux-arm64" => b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03\0\xb7\0",
        "darwin-x64" => b"\xcf\xfa\xed\xfe\x07\0\0\x01",
        _ => b"\xcf\xfa\xed\xfe\x0c\0\0\x01",
    };
    [head, &[0; 64]].concat()
}

/// A `[[source]]` that downloads `bytes` from these URLs.
pub fn download_source(urls: &[String], bytes: &[u8]) -> String {
    format!(
        "[[source]]\nname = \"web\"\nurls = {urls:?}\nintegrity = \"{}\"\n",
        Digest::of(bytes)
    )
}
