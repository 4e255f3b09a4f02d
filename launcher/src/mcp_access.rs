//! How an MCP server is reached. The gate reads the client's, and the proxy gives the one that the agent gets instead.

/// The client's may hold secrets, so this has no `Debug`.
#[derive(Clone, PartialEq, Eq)]
pub struct McpAccess {
    pub url: String,
    /// Each header's name and value.
    pub headers: Vec<(String, String)>,
}

impl McpAccess {
    /// Whether there is a header, or a login or a query in the URL.
    pub fn may_hold_a_secret(&self) -> bool {
        !self.headers.is_empty() || self.url.contains(['@', '?'])
    }
}
