//! The ACP gate of `launcher run`, with the test playing both the client and a hostile agent.

mod codes;
mod endings;
mod framing;
mod handshake;
mod methods;
mod sessions;
