//! Fixtures for the black-box tests and the benchmarks.

pub mod acp;
pub mod binaries;
pub mod guest;
pub mod launch;
pub mod mock;
pub mod network;
pub mod outcome;
pub mod stage;
pub mod tls;
pub mod world;

pub use network::own_network;
pub use outcome::{Outcome, Run, eventually};
pub use world::{MODES, World};
