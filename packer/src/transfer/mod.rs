//! A pack in transit: a `.tar.zst` of a store that holds only that pack. An image's layer is the same bytes.

mod frames;
mod read;
mod write;

pub use self::{
    frames::Encoder,
    read::{Received, read},
    write::{export, write_tar},
};
