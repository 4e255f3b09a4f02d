//! Verifies a pack and runs its agent confined.

pub mod credentials;
pub mod egress;
pub mod gate;
pub mod git;
pub mod notice;
pub mod refusal;
pub mod secret;
