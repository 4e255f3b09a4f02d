//! The parts of macOS's confinement that need no Mac, and so are tested everywhere.

mod canaries;
mod guard;
mod profile;

pub use canaries::{Attempt, Canaries, self_check};
pub use profile::{Profile, Subject};
