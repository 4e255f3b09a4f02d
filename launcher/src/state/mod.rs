//! What the launcher keeps in the state folder: each launch's own folder, shared snapshots, the homes of sessions, and caches.

pub mod cache;
pub mod home;
pub mod home_plan;
pub mod launch_folder;
pub mod maven;
pub mod passes;
pub mod section;
pub mod session;
pub mod shared_session;
pub mod shared_snapshot;
mod standing;
