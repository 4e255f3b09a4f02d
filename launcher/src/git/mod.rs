//! Lets git work inside, and keeps the agent from leaving it a program to run outside.
//!
//! Nothing here runs git: the agent has written to every file that git would read.

mod carried;
mod carrier;
mod condition;
pub mod config;
mod copies;
mod enclosing;
pub mod files;
pub mod guard;
mod layout;
pub mod lfs;
pub mod pattern;
mod settings;

pub use carrier::Surroundings;
pub use copies::{COPIES_FOLDER, Content, Place};
pub use enclosing::{Enclosing, enclosing_repository};
pub use layout::{git_directory, linked_work_tree, outside_directories};
pub use settings::{OVERRIDES_FILE, Settings, describe_environment, settings};
