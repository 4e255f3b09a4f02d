//! The settings file, the presets, and what `--explain` says of them.

#[cfg(target_os = "linux")]
mod github;
mod layers;
mod mistakes;
mod presets;
mod protection;
mod user;
