//! The `network` and `secrets` guarantees at the proxy, with real clients and a small internet of the test's own.

mod credentials;
mod hosts;
mod internet;
mod operator;
mod origin;
mod protocols;
