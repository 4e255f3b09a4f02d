//! The `git` guarantee, and git's ordinary work.

mod content;
mod ordinary;
mod repository;
mod subfolder;
mod tricks;
mod users_own;
