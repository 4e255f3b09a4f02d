//! Why the rules do not allow a request.

/// Each variant holds the reason, in words that tell the user what would allow the request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Denial {
    /// The agent may not reach the host, or an address of the host.
    Network(String),
    /// The real value of a credential may not go into the request.
    Credential(String),
}

/// The items as a message lists them.
pub(super) fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}
