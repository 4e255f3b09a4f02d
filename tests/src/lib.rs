//! Fixtures for the black-box tests and the benchmarks.

pub mod binaries;
pub mod network;
pub mod outcome;
pub mod world;

pub use network::own_network;
pub use outcome::{Outcome, Run, eventually};
pub use world::{MODES, World};
