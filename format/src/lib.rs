//! What a pack is: its identities, its profile, the catalog that pins it, the store that holds it,
//! and the one verifier. Plain data, with no sandbox and no network.

#![forbid(unsafe_code)]

#[macro_use]
mod text;

pub mod catalog;
pub mod closure;
pub mod description;
pub mod digest;
mod error;
pub mod hash;
pub mod host;
mod inspect;
pub mod locations;
mod pack_ref;
pub mod path;
mod pins;
pub mod preference_domain;
pub mod profile;
mod remove;
pub mod scratch;
pub mod session;
pub mod shared;
pub mod store;
pub mod stored;
pub mod target;
pub mod template;
mod tree;
pub mod trust_roots;
pub mod typos;
mod verify;

pub use catalog::Catalog;
pub use closure::{Closure, Entry, FileEntry, Link};
pub use description::{Description, Name};
pub use digest::Digest;
pub use error::PackError;
pub use locations::Locations;
pub use pack_ref::PackRef;
pub use path::PackPath;
pub use pins::{Pin, Pins, Status};
pub use profile::Profile;
pub use store::Store;
pub use stored::{StoredPack, Verification};
pub use target::Target;
pub use text::{Invalid, is_words, printable, shell_word};
