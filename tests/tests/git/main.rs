//! The `git` guarantee, and git's ordinary work. On macOS the guarantee is narrower, and `portable` tests it.

#![cfg(target_os = "linux")]

mod content;
mod differential;
mod history;
mod lfs;
mod nested;
mod new_files;
mod ordinary;
mod protect;
mod races;
mod repository;
mod subfolder;
mod tricks;
mod users_own;
