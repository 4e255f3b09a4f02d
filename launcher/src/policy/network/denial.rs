//! Why the rules do not allow a request.

/// Each variant holds the reason, in words that tell the user what would allow the request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Denial {
    /// The agent may not reach the host, or an address of the host.
    Network(String),
    /// The real value of a credential may not go into the request.
    Credential(String),
}
