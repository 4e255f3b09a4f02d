//! Lets git work inside, and keeps the agent from leaving it a program to run outside.
//!
//! Nothing here runs git: the agent has written to every file that git would read. `walk` finds repositories,
//! `trace` follows what git would follow from them, `verdict` judges by the lists in `harmless`, and `audit` acts.

mod audit;
mod carried;
mod condition;
pub mod config;
mod copies;
mod enclosing;
pub mod files;
pub mod harmless;
mod layout;
pub mod pattern;
pub mod roots;
mod settings;
pub mod trace;
pub mod verdict;
mod walk;

pub use audit::Survey;
pub use copies::{COPIES_FOLDER, Content, Place};
pub use enclosing::{Enclosing, enclosing_repository};
pub use layout::{git_directory, is_configuration_or_hook, outside_directories};
pub use settings::{OVERRIDES_FILE, Settings, Surroundings, settings};
