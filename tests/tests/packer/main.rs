//! `pack`, from a manifest to a stored pack.

mod add;
mod archives;
mod build;
mod downloads;
mod exclusion;
mod fixtures;
mod manifests;
mod npm;
mod providers;
mod registry;
mod reports;
