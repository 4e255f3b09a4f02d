//! Packs in OCI registries. A registry is believed no more than a store is.

mod auth;
mod client;
mod image;
pub mod login;
mod login_files;
mod origin;
mod pull;
mod push;
mod reference;
mod tee;
mod transferred;

pub use self::{
    origin::Origin,
    pull::{Wanted, pull},
    push::push,
    reference::Reference,
    transferred::{Transferred, TransferredPack},
};
