//! The rules that keep an agent from leaving git a program to run, and from destroying its history.
//!
//! `role` says what git would take a path for. `rules` decides what may be done to a path with that role. For the few
//! files whose content matters, `contents` and `settings` judge the new bytes. Nothing here changes a file.

mod contents;
mod harmless;
mod index;
mod named_files;
mod own_settings;
mod role;
mod rules;
mod settings;
mod surroundings;

pub use contents::{Approved, check, harmless_part};
pub use named_files::{Named, named_by_user};
pub use own_settings::{NeededAtLaunch, Sandbox, check_own_settings};
pub use role::{
    Disk, Format, Position, Role, as_marker, has_shape, is_git_directory, is_linked, is_named,
    locate,
};
pub use rules::{Action, Facts, IN_PLACE, Kind, Verdict, Worktree, decide};
pub use surroundings::Surroundings;
