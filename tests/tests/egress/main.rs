//! The `network` and `secrets` guarantees at the proxy, with real clients and a small internet of
//! the test's own.

// The small internet is a network namespace.
#![cfg(target_os = "linux")]

mod credentials;
mod curl_status;
mod hosts;
mod internet;
mod operator;
mod origin;
mod protocols;
mod retries;
mod stalls;
