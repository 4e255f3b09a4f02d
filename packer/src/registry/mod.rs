//! Packs in OCI registries. A registry is believed no more than a store is.

mod auth;
mod client;
mod image;
pub mod login;
mod pull;
mod push;
mod reference;
mod tee;
mod transferred;

pub use self::{
    pull::pull,
    push::push,
    reference::Reference,
    transferred::{Transferred, TransferredPack},
};
