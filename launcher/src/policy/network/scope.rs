//! Whether a request lies within a credential's scope.

use acpack_format::host::Scope;

use super::destination::Destination;

/// What a scope looks at in a request.
#[derive(Debug, Clone, Copy)]
pub struct RequestLine<'a> {
    pub destination: &'a Destination,
    pub tls: bool,
    /// `None` if the method does not tell what the request can do, as when it opens a WebSocket.
    pub method: Option<&'a str>,
    pub path: &'a str,
}

impl RequestLine<'_> {
    /// A scope's path that ends in `/` covers the paths beneath it.
    pub(super) fn is_within(&self, scope: &Scope) -> bool {
        let method_fits = scope.methods.is_empty()
            || self
                .method
                .is_some_and(|method| scope.methods.contains(method));
        let path_fits = match &scope.path {
            None => true,
            Some(prefix) if prefix.ends_with('/') => {
                self.path.starts_with(prefix) && is_plain(self.path)
            }
            Some(exact) => self.path == exact,
        };
        self.destination.is_in(&scope.host) && method_fits && path_fits
    }
}

/// Servers disagree on escapes, backslashes, parameters and dot segments. A path without them has one meaning.
///
/// npm escapes the slash in `@scope/name`. That one escape cannot lead upwards, whether a server decodes it or not.
fn is_plain(path: &str) -> bool {
    let path = path.to_ascii_lowercase().replace("%2f", "/");
    path.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"/-._~:@,=+".contains(&byte))
        && !path.contains("/..")
}
