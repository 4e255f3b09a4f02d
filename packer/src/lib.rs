//! `pack`: from a manifest and its lock to a pack in the store.
//!
//! Data flows one way: [`manifest`], [`lock`], [`fetch`], [`assemble`], and [`build`], which compares the result
//! with the pin and publishes it.

#![forbid(unsafe_code)]

pub mod add;
pub mod assemble;
pub mod build;
mod catalog_check;
pub mod cli;
pub mod diff;
pub mod fetch;
pub mod gc;
pub mod host_program;
pub mod inventory;
pub mod lock;
pub mod manifest;
pub mod npm;
pub mod package_id;
pub mod probe;
pub mod provider;
pub mod registry;
pub mod sbom;
pub mod terminal;
pub mod text_file;
pub mod transfer;
pub mod upgrade;
