//! Real Pi, from the real pack, against a mock model.

mod clients;
mod example;
mod extension;
mod rig;
mod turn;
