//! What the launcher keeps in the state folder: each launch's own folder, and the homes of sessions.

pub mod home;
pub mod launch_folder;
pub mod session;
