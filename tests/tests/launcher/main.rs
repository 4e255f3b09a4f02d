//! The launcher on Linux, with small packs made here.

#![cfg(target_os = "linux")]

mod actions;
mod cgroups_in_guest;
mod confinement;
mod helpers;
mod hosts;
mod kernel_files;
mod lifetime;
mod limits;
mod matrix;
mod ordinary;
mod policy;
mod restarts;
mod runner;
mod self_check;
mod services;
mod sockets;
mod targets;
mod temporary;
mod toolchains;
mod yama_in_guest;
