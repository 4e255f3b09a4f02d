//! `pack`, from a manifest to a stored pack.

mod add;
mod archives;
mod build;
mod dead_ends;
mod downloads;
mod duplicates;
mod exclusion;
mod fixtures;
mod interruptions;
mod manifests;
mod npm;
mod npm_agreement;
mod npmrc;
mod own_catalog;
mod providers;
mod registry;
mod reports;
mod tarball;
mod targets;
mod upgrade;
mod upgrade_npm;
