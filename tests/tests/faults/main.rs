//! Kills, full disks, crowds, floods and input past the limits.

mod crowds;
mod fixtures;
mod floods;
mod format_1;
mod injection;
mod limits;
mod pack_limits;
mod snapshots;
mod steps;
