//! The settings file, the presets, and what `--explain` says of them.

mod layers;
mod mistakes;
mod protection;
mod user;
