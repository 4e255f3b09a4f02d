//! Downloads, checked against their pins before anything reads them.

pub mod cache;
mod client_certificate;
mod download;
pub mod failure;
mod fetcher;
pub mod http;
mod integrity;
mod npm_registry;
pub mod npmrc;

pub use self::{
    cache::Cache,
    download::{Download, Remote},
    fetcher::Fetcher,
    http::Http,
    integrity::{Integrity, hash},
};
