//! The launcher on every system that it supports. These tests need only a POSIX shell, curl, git
//! and Python.

mod admission;
mod guarantees;
mod policy;
mod sessions;
