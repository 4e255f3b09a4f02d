//! A catalog of the test's own, and archives to feed it.

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    ops::Deref,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use acpack_format::Digest;
use acpack_tests::{Outcome, Run, World};
use flate2::{Compression, write::GzEncoder};
use serde_json::Value;
use tar::{EntryType, Header};

pub const SCRIPT: &str = "#!/bin/sh\necho agent\n";
pub const MANIFEST: &str = "catalog/manifests/demo/manifest.toml";
pub const PROFILE: &str = "[profile]\ncommand = \"agent\"\n";

/// A world with a catalog, whose provider is `demo`.
pub struct Shop(World);

impl Deref for Shop {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

impl Shop {
    pub fn empty() -> Self {
        Self(World::new())
    }

    /// `demo` owns the script `agent`. `middle` goes between its version and its profile.
    pub fn new(middle: &str) -> Self {
        let shop = Self::empty();
        shop.own("agent", SCRIPT);
        shop.manifest(middle);
        shop
    }

    /// `demo` has one source, the local `archive`, with these further `keys`.
    pub fn with_archive(archive: &[u8], keys: &str) -> Self {
        let shop = Self::new(&format!(
            "[[source]]\nname = \"a\"\npath = \"archive\"\n{keys}"
        ));
        shop.write("catalog/manifests/demo/archive", archive);
        shop
    }

    pub fn manifest(&self, middle: &str) {
        self.write(MANIFEST, format!("version = \"1\"\n{middle}\n{PROFILE}"));
    }

    pub fn own(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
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
    pub fn make(&self) -> String {
        self.lock().ok();
        self.build().json()[0]["address"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    pub fn stored(&self) -> Vec<Value> {
        self.run("list --json").json().as_array().unwrap().clone()
    }

    pub fn forget(&self, folder: &str) {
        acpack_format::scratch::remove_tree(&self.path(folder)).unwrap();
    }

    /// The files of `PACK [--target T]`, as [`tree`] gives them.
    pub fn files(&self, pack: &str) -> BTreeMap<String, String> {
        self.forget("out");
        self.cli(&format!("extract {pack}"))
            .arg(self.path("out"))
            .run()
            .ok();
        tree(&self.path("out"))
    }
}

/// Each file's text, or its digest if it is long, after `*` if it is executable; or `-> TARGET` for a link.
pub fn tree(root: &Path) -> BTreeMap<String, String> {
    let entries = walkdir::WalkDir::new(root)
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| !entry.file_type().is_dir());
    let describe = |entry: walkdir::DirEntry| {
        let name = entry
            .path()
            .strip_prefix(root)
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned();
        if entry.file_type().is_symlink() {
            return (
                name,
                format!("-> {}", fs::read_link(entry.path()).unwrap().display()),
            );
        }
        let bytes = fs::read(entry.path()).unwrap();
        let mark = if entry.metadata().unwrap().permissions().mode() & 0o111 != 0 {
            "*"
        } else {
            ""
        };
        let content = if bytes.len() > 200 {
            Digest::of(&bytes).to_string()
        } else {
            String::from_utf8_lossy(&bytes).into()
        };
        (name, format!("{mark}{content}"))
    };
    entries.map(describe).collect()
}

pub fn names(files: &BTreeMap<String, String>) -> Vec<&str> {
    files.keys().map(String::as_str).collect()
}

/// A tar archive with any names at all, which the library would refuse to write.
#[derive(Default, Clone)]
pub struct Tar(pub Vec<u8>);

impl Tar {
    pub fn header(
        mut self,
        kind: EntryType,
        name: &str,
        mode: u32,
        size: u64,
        target: &str,
    ) -> Self {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(size);
        header.set_cksum();
        self.0.extend(header.as_bytes());
        self
    }

    pub fn data(mut self, content: &[u8]) -> Self {
        self.0.extend(content);
        self.0.resize(self.0.len().next_multiple_of(512), 0);
        self
    }

    pub fn with_mode(self, name: &str, mode: u32, content: impl AsRef<[u8]>) -> Self {
        self.header(
            EntryType::Regular,
            name,
            mode,
            content.as_ref().len() as u64,
            "",
        )
        .data(content.as_ref())
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.with_mode(name, 0o644, content)
    }

    pub fn program(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.with_mode(name, 0o755, content)
    }

    pub fn symlink(self, name: &str, target: &str) -> Self {
        self.header(EntryType::Symlink, name, 0o777, 0, target)
    }

    pub fn plain(self) -> Vec<u8> {
        self.data(&[0; 1024]).0
    }

    pub fn gzip(self) -> Vec<u8> {
        gzip(&self.plain())
    }
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// The first bytes of a native executable for `target`.
pub fn native(target: &str) -> Vec<u8> {
    let head: &[u8] = match target {
        "linux-x64" => b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03\0\x3e\0",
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
