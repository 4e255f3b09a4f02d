//! npm's lock: how it is resolved, and which packages `npm ci --ignore-scripts` would install from it.

pub mod engines;
pub mod lockfile;
pub mod releases;
pub mod resolve;
