//! A developer's everyday jobs, done with the real tools. `docs/recipes.md` shows the same jobs.
//!
//! Each job runs unconfined, which is its control, and then in each sandbox. `.ci/setup-jobs`
//! installs the tools.

// The machine that the jobs run on is made of Linux namespaces.
#![cfg(target_os = "linux")]

mod internet;
mod machine;
mod project;
mod services;
mod table;
