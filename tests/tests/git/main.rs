//! The `git` guarantee, and git's ordinary work.

mod ordinary;
mod repository;
mod tricks;
mod users_own;
