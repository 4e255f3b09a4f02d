//! npm's lock: how it is resolved, and which packages `npm ci --ignore-scripts` would install from it.

pub mod lockfile;
pub mod resolve;
