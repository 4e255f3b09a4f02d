//! npm's settings, from the places where npm finds them and in its order.
//!
//! A setting that npm obeys and `pack` misses would send a private package's name to the default registry.

mod installation;
mod layer;
mod own_registries;
mod project;
mod settings;

pub use self::{
    own_registries::OwnRegistries,
    project::{FILE, TRUST_ADVICE},
    settings::Settings,
};
