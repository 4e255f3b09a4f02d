//! How an MCP server is reached. The gate reads the client's, and the proxy gives the one that the agent gets instead.

use acpack_format::is_words;
use url::Url;

/// The client's may hold secrets, so this has no `Debug`.
#[derive(Clone, PartialEq, Eq)]
pub struct McpAccess {
    pub url: String,
    /// Each header's name and value.
    pub headers: Vec<(String, String)>,
}

impl McpAccess {
    /// Whether there is a header, a login or a query in the URL, or what looks like a token in its path.
    pub fn may_hold_a_secret(&self) -> bool {
        let has_plain_path = Url::parse(&self.url).is_ok_and(|url| is_words(url.path()));
        !self.headers.is_empty() || self.url.contains(['@', '?']) || !has_plain_path
    }
}
