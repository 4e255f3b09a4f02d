//! The `network` and `secrets` guarantees at the proxy, with real clients and a small internet of
//! the test's own.

// The small internet is a network namespace.
#![cfg(target_os = "linux")]

mod added;
mod asking;
mod credentials;
mod curl_status;
mod direct;
mod foreign;
mod hosts;
mod http2_host;
mod internet;
mod mcp_servers;
mod operator;
mod origin;
mod protocols;
mod record;
mod replacement;
mod retries;
mod stalls;
