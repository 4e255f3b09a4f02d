//! Lets git work inside, and keeps the agent from leaving it a program to run outside.
//!
//! Nothing here runs git: the agent has written to every file that git would read. `walk` finds repositories,
//! `trace` follows what git would follow from them, `verdict` judges by the lists in `harmless`, and `audit` acts.

mod audit;
pub mod config;
pub mod files;
pub mod harmless;
mod identity;
mod layout;
pub mod pattern;
pub mod roots;
pub mod trace;
pub mod verdict;
mod walk;

pub use audit::Survey;
pub use identity::identity_config;
pub use layout::outside_directories;
