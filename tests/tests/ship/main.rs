//! Getting packs and the binaries to where they run. The ignored tests need `.ci/setup-images`, and root.

mod archives;
mod containers;
mod fixtures;
mod gc;
mod install;
mod podman;
mod pulls;
mod registries;
mod registry;
