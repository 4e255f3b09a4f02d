//! The closure: every file of a pack, with its content's digest.
//!
//! It is written as a compact JSON array, sorted by path in UTF-16 code-unit order. A file is
//! `{"path","sha256","size","executable"}`, in that order, and a symbolic link is `{"path","target"}`.
//! The closure digest is the SHA-256 of that text.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    digest::Digest,
    path::{MAX_DEPTH, MAX_PATH_BYTES, PackPath, has_control, utf16_order},
    text::Invalid,
};

pub const MAX_ENTRIES: usize = 1_000_000;
pub const MAX_TOTAL_BYTES: u64 = 32 << 30;
/// The limit for a closure's JSON text.
pub const MAX_CLOSURE_BYTES: u64 = 256 << 20;
/// As many links as macOS follows in one look-up. Linux follows 40.
const MAX_LINK_HOPS: usize = 32;
/// Enough to climb out of the deepest folder and into another. It bounds the work for each link.
const MAX_LINK_NAMES: usize = 4 * MAX_DEPTH;
/// The least amount of a closure's text that is worth parsing on another core.
const SLICE_BYTES: usize = 128 << 10;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct FileEntry {
    pub path: PackPath,
    #[serde(with = "crate::digest::bare")]
    pub sha256: Digest,
    pub size: u64,
    pub executable: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Link {
    pub path: PackPath,
    pub target: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, try_from = "Fields")]
pub enum Entry {
    File(FileEntry),
    Link(Link),
}

impl Entry {
    pub fn path(&self) -> &PackPath {
        match self {
            Self::File(file) => &file.path,
            Self::Link(link) => &link.path,
        }
    }
}

/// An entry as it is read, before it is known to be a file or a link.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    path: PackPath,
    sha256: Option<BareDigest>,
    size: Option<u64>,
    executable: Option<bool>,
    target: Option<String>,
}

#[derive(Deserialize)]
struct BareDigest(#[serde(with = "crate::digest::bare")] Digest);

impl TryFrom<Fields> for Entry {
    type Error = Invalid;

    fn try_from(fields: Fields) -> Result<Self, Invalid> {
        let path = fields.path;
        match (fields.sha256, fields.size, fields.executable, fields.target) {
            (Some(BareDigest(sha256)), Some(size), Some(executable), None) => {
                Ok(Self::File(FileEntry {
                    path,
                    sha256,
                    size,
                    executable,
                }))
            }
            (None, None, None, Some(target)) => Ok(Self::Link(Link { path, target })),
            _ => Err(Invalid(format!("{path} is neither a file nor a link"))),
        }
    }
}

/// Entries that make a tree: sorted, distinct, none beneath another, and with no link that leads out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Closure(Vec<Entry>);

impl Closure {
    pub fn new(mut entries: Vec<Entry>) -> Result<Self, Invalid> {
        entries.sort_by(|left, right| left.path().cmp(right.path()));
        let closure = Self(entries).checked()?;
        let fits = closure.to_json().len() as u64 <= MAX_CLOSURE_BYTES;
        require!(
            fits,
            "the list of files is over the limit of {MAX_CLOSURE_BYTES} bytes"
        );
        Ok(closure)
    }

    pub fn from_json(json: &[u8]) -> Result<Self, Invalid> {
        let text = str::from_utf8(json).map_err(|error| Invalid(error.to_string()))?;
        let slices = slices(text, SLICE_BYTES);
        let entries = match slices[..] {
            [whole] => parse_entries(whole)?,
            _ => parse_in_parallel(&slices)?,
        };
        Self(entries).checked()
    }

    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(&self.0).expect("entries are plain data")
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&self.to_json())
    }

    pub fn entries(&self) -> &[Entry] {
        &self.0
    }

    pub fn files(&self) -> impl Iterator<Item = &FileEntry> {
        self.0.iter().filter_map(|entry| match entry {
            Entry::File(file) => Some(file),
            Entry::Link(_) => None,
        })
    }

    pub fn links(&self) -> impl Iterator<Item = &Link> {
        self.0.iter().filter_map(|entry| match entry {
            Entry::Link(link) => Some(link),
            Entry::File(_) => None,
        })
    }

    pub fn total_bytes(&self) -> u64 {
        self.files()
            .fold(0, |sum, file| sum.saturating_add(file.size))
    }

    pub fn get(&self, path: &str) -> Option<&Entry> {
        let index = self
            .0
            .binary_search_by(|entry| utf16_order(entry.path().as_str(), path))
            .ok()?;
        Some(&self.0[index])
    }

    /// Where `path` leads once every link on the way is followed.
    pub fn resolve(&self, path: &PackPath) -> Result<String, Invalid> {
        let mut reached: Vec<&str> = Vec::new();
        let mut ahead: Vec<&str> = path.as_str().rsplit('/').collect();
        let mut hops = 0;
        let mut names = ahead.len();
        while let Some(name) = ahead.pop() {
            match name {
                "" | "." => {}
                ".." => require!(
                    reached.pop().is_some(),
                    "the link {path} leads out of the pack"
                ),
                _ => {
                    reached.push(name);
                    if let Some(Entry::Link(link)) = self.get(&reached.join("/")) {
                        hops += 1;
                        require!(
                            hops <= MAX_LINK_HOPS,
                            "the link {path} leads round in a circle, or through over {MAX_LINK_HOPS} links"
                        );
                        names += link.target.split('/').count();
                        require!(
                            names <= MAX_LINK_NAMES,
                            "the link {path} leads through over {MAX_LINK_NAMES} names"
                        );
                        reached.pop();
                        ahead.extend(link.target.rsplit('/'));
                    }
                }
            }
        }
        Ok(reached.join("/"))
    }

    fn checked(self) -> Result<Self, Invalid> {
        require!(
            self.0.len() <= MAX_ENTRIES,
            "{} entries are over the limit of {MAX_ENTRIES}",
            self.0.len()
        );
        require!(
            self.total_bytes() <= MAX_TOTAL_BYTES,
            "the files are over the limit of {MAX_TOTAL_BYTES} bytes"
        );
        self.check_order()?;
        for Link { path, target } in self.links() {
            require!(
                (1..=MAX_PATH_BYTES).contains(&target.len())
                    && !target.starts_with('/')
                    && !has_control(target),
                "the link {path} must have a relative target, not {target:?}; remove it, or leave it out with `exclude`"
            );
        }
        for link in self.links() {
            self.resolve(&link.path)?;
        }
        Ok(self)
    }

    fn check_order(&self) -> Result<(), Invalid> {
        // The earlier paths that are a prefix of this one. In sorted order only they can be its folders.
        let mut prefixes: Vec<&str> = Vec::new();
        for path in self.0.iter().map(|entry| entry.path().as_str()) {
            if let Some(&previous) = prefixes.last() {
                require!(previous != path, "{path} is listed twice");
                require!(
                    utf16_order(previous, path).is_lt(),
                    "{path} is out of order"
                );
            }
            while let Some(prefix) = prefixes.last()
                && !path.starts_with(prefix)
            {
                prefixes.pop();
            }
            if let Some(prefix) = prefixes.last() {
                require!(
                    path.as_bytes()[prefix.len()] != b'/',
                    "{path} lies beneath {prefix}, which is not a folder"
                );
            }
            prefixes.push(path);
        }
        Ok(())
    }
}

/// Cuts a closure's text at commas between entries, so that every core can parse a slice while a launch waits.
/// No string can hold the text that marks a cut, since a quote in a string is escaped.
fn slices(mut text: &str, at_least: usize) -> Vec<&str> {
    let mut slices = Vec::new();
    loop {
        let start = text.ceil_char_boundary(at_least);
        let Some(brace) = text[start..].find(r#"},{"path":"#) else {
            break;
        };
        let comma = start + brace + 1;
        slices.push(&text[..comma]);
        text = &text[comma + 1..];
    }
    slices.push(text);
    slices
}

fn parse_entries(array: &str) -> Result<Vec<Entry>, Invalid> {
    serde_json::from_str(array).map_err(|error| Invalid(error.to_string()))
}

/// Parses each slice as an array of its own, by giving it the brackets that it lacks.
fn parse_in_parallel(slices: &[&str]) -> Result<Vec<Entry>, Invalid> {
    let parse_slice = |(index, slice): (usize, &&str)| {
        let open = if index > 0 { "[" } else { "" };
        let close = if index + 1 < slices.len() { "]" } else { "" };
        parse_entries(&[open, slice, close].concat())
    };
    let arrays: Vec<Vec<Entry>> = slices
        .par_iter()
        .enumerate()
        .map(parse_slice)
        .collect::<Result<_, _>>()?;
    Ok(arrays.into_iter().flatten().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(path: &str) -> Entry {
        Entry::File(FileEntry {
            path: path.parse().unwrap(),
            sha256: Digest::of(b""),
            size: 0,
            executable: false,
        })
    }

    fn link(path: &str, target: &str) -> Entry {
        Entry::Link(Link {
            path: path.parse().unwrap(),
            target: target.into(),
        })
    }

    #[test]
    fn the_digest_is_the_one_that_runnerd_computes() {
        let sha256 =
            Digest::from_hex("0059754cf78c3f3bf2c9d4564dfa7e9e25f3a3f8f411f2f0cdad9363f5662748")
                .unwrap();
        let entry = FileEntry {
            path: "copilot".parse().unwrap(),
            sha256,
            size: 169_544_512,
            executable: true,
        };
        let digest = Closure::new(vec![Entry::File(entry)]).unwrap().digest();
        assert_eq!(
            digest.hex(),
            "1a675c5b54ae4d94f08718a318451e0499708ded388b4cfd98acec6b4311ccbd"
        );
    }

    #[test]
    fn a_closure_parsed_in_slices_is_the_same_whatever_its_names_hold() {
        let entries = (0..6000).map(|index| file(&format!(r#"é{index}}},{{"path":"x}},{{"#)));
        let closure = Closure::new(entries.collect()).unwrap();
        let text = String::from_utf8(closure.to_json()).unwrap();
        assert_eq!(slices(&text, 1).len(), 6000);
        assert!(text.len() > 4 * SLICE_BYTES);
        assert_eq!(Closure::from_json(text.as_bytes()).unwrap(), closure);
        for broken in [
            &text[1..],
            &text[..text.len() - 1],
            &text.replace(r#"false},{"path""#, r#"false}],[{"path""#),
        ] {
            assert!(Closure::from_json(broken.as_bytes()).is_err());
        }
    }

    #[test]
    fn links_stay_inside_however_they_chain() {
        assert!(Closure::new(vec![file("a/b"), link("c/d", "../a/b"), link("e", "c/d")]).is_ok());
        for entries in [
            vec![link("a", "..")],
            vec![link("a", "/etc")],
            vec![link("a", "")],
            vec![link("a", "b"), link("b", "a")],
            vec![link("x/up", ".."), link("y", "x/up/..")],
            vec![link("a", "b"), file("a/c")],
        ] {
            assert!(Closure::new(entries.clone()).is_err(), "{entries:?}");
        }
    }

    #[test]
    fn random_paths_are_admitted_exactly_when_they_make_a_tree() {
        let mut random = fastrand::Rng::with_seed(1);
        let letters = [
            "a",
            "a",
            "b",
            "/",
            "/",
            ".",
            "-",
            "\"",
            "é",
            "\u{ff5e}",
            "\u{1f600}",
        ];
        let mut admitted = 0;
        for _ in 0..3000 {
            let paths: Vec<String> = (0..6)
                .map(|_| {
                    (0..random.usize(1..5))
                        .map(|_| random.choice(letters).unwrap())
                        .collect()
                })
                .filter(|path: &String| path.parse::<PackPath>().is_ok())
                .collect();
            let clash = |(index, path): (usize, &String)| {
                paths[..index].contains(path)
                    || paths
                        .iter()
                        .any(|other| other.starts_with(&format!("{path}/")))
            };
            let closure = Closure::new(paths.iter().map(|path| file(path)).collect());
            assert_eq!(
                closure.is_err(),
                paths.iter().enumerate().any(clash),
                "{paths:?}"
            );
            if let Ok(closure) = closure {
                admitted += 1;
                let units =
                    |entry: &Entry| entry.path().as_str().encode_utf16().collect::<Vec<_>>();
                assert!(closure.entries().is_sorted_by_key(units));
                assert_eq!(Closure::from_json(&closure.to_json()).unwrap(), closure);
            }
        }
        assert!(admitted > 1000);
    }
}
