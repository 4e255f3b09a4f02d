//! The settings file and the presets, and how they combine with the command line.
//!
//! An option is declared once, as a field of `PolicyOptions`. The file's keys, their checks, the conflicts and the
//! schema are all read from that declaration, and the combined values go through its parser.

mod combine;
mod declared;
mod file;
mod layers;
mod load;
mod relevance;
mod schema;
mod setting;

pub use combine::{Combined, combine};
pub use file::SettingsFile;
pub use schema::schema;
