//! Getting packs and the binaries to where they run. The ignored tests need `.ci/setup-images`, and
//! root.

// Registries run in a network namespace, and the images are for Linux.
#![cfg(target_os = "linux")]

mod archives;
mod containers;
mod cosign;
mod fixtures;
mod gc;
mod install;
mod kubernetes;
mod logins;
mod manual;
mod neighbours;
mod own_catalog;
mod platforms;
mod podman;
mod provenance;
mod pulls;
mod registries;
mod registry;
