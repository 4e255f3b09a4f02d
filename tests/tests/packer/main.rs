//! `pack`, from a manifest to a stored pack.

mod add;
mod archives;
mod build;
mod downloads;
mod exclusion;
mod fixtures;
mod interruptions;
mod manifests;
mod npm;
mod npm_agreement;
mod npmrc;
mod providers;
mod registry;
mod reports;
mod tarball;
mod targets;
