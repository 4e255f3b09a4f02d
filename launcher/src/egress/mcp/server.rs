//! One MCP server as the client named it: its secrets, and what stands in for them.

use std::sync::Arc;

use hyper::{
    HeaderMap, StatusCode,
    header::{AUTHORIZATION, HeaderName, HeaderValue},
};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::{
    credentials::Bound,
    egress::{authorization::encode_basic, headers::sensitive, mask::Mask},
    mcp_access::McpAccess,
    policy::network::{Destination, carriers::may_hold_a_credential},
    refusal::{Code, Refusal},
};

const SCHEMES: [&str; 3] = ["bearer ", "basic ", "token "];

pub struct Server {
    pub named_as: McpAccess,
    pub destination: Destination,
    pub url: Url,
    /// What stands for the value of each header.
    placeholder: String,
    headers: HeaderMap,
    /// The URL's login, as an `Authorization` header.
    login: Option<HeaderValue>,
    hidden: Vec<Hidden>,
}

/// A text that the agent was not given.
struct Hidden {
    value: Arc<Bound>,
    is_credential: bool,
}

impl Server {
    pub fn new(access: McpAccess, placeholder: String) -> Result<Self, Refusal> {
        // No message repeats the URL or a value, since either may be a secret.
        let unusable = || Code::EndpointRefused.because("an MCP server's url cannot be read");
        let url = Url::parse(&access.url).map_err(|_| unusable())?;
        let destination = Destination::of_server(&access.url).ok_or_else(unusable)?;
        let mut server = Self {
            named_as: access.clone(),
            destination,
            url: url.clone(),
            placeholder,
            headers: HeaderMap::new(),
            login: None,
            hidden: Vec::new(),
        };
        for (name, value) in &access.headers {
            server.add_header(name.trim(), value.trim())?;
        }
        server.add_login(&url);
        server.add_query(&url);
        server.hide(url.path(), false);
        Ok(server)
    }

    fn add_header(&mut self, name: &str, value: &str) -> Result<(), Refusal> {
        let unusable = || {
            Code::EndpointRefused.because(format_args!(
                "a header of the MCP server at {} is not valid in HTTP; correct it in the client",
                self.destination
            ))
        };
        let header = HeaderName::try_from(name).map_err(|_| unusable())?;
        let field = sensitive(value).ok_or_else(unusable)?;
        self.headers
            .try_append(header, field)
            .map_err(|_| unusable())?;
        let (scheme, secret) = split_scheme(value);
        self.hide(secret, !scheme.is_empty() || may_hold_a_credential(name));
        Ok(())
    }

    fn add_login(&mut self, url: &Url) {
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let user = decode(url.username());
        let password = decode(url.password().unwrap_or_default());
        if user.is_empty() && password.is_empty() {
            return;
        }
        let header = encode_basic(&format!("{user}:{password}"));
        self.hide(split_scheme(&header).1, true);
        self.hide(&password, true);
        self.hide(&user, password.is_empty());
        self.login = sensitive(&header);
    }

    fn add_query(&mut self, url: &Url) {
        for parameter in url.query().unwrap_or_default().split('&') {
            let (name, value) = parameter.split_once('=').unwrap_or(("", parameter));
            let decoded = percent_decode_str(value).decode_utf8_lossy();
            self.hide(value, may_hold_a_credential(name));
            if decoded != value {
                self.hide(&decoded, may_hold_a_credential(name));
            }
        }
    }

    /// A text that could be no credential, since it is empty, not ASCII or too long, is not masked.
    fn hide(&mut self, text: &str, is_credential: bool) {
        let name = "MCP_SERVER".parse().expect("it is a variable's name");
        if let Ok(value) = Bound::new(&name, text, &[]) {
            self.hidden.push(Hidden {
                value: Arc::new(value),
                is_credential,
            });
        }
    }

    /// The headers for the agent. Each keeps its scheme, such as `Bearer`, since some agents look for that.
    pub fn placeholders(&self) -> Vec<(String, String)> {
        let mut headers = Vec::new();
        for (name, value) in &self.named_as.headers {
            let (scheme, _secret) = split_scheme(value.trim());
            headers.push((name.clone(), format!("{scheme}{}", self.placeholder)));
        }
        headers
    }

    /// Removes each of the client's headers in which the agent sent the placeholder. Gives their names.
    pub fn remove_placeholders(&self, headers: &mut HeaderMap) -> Vec<&HeaderName> {
        let is_placeholder = |field: &HeaderValue| {
            let text = field.to_str().unwrap_or_default();
            text.contains(&self.placeholder)
        };
        let mut names = Vec::new();
        for name in self.headers.keys() {
            if headers.get_all(name).iter().any(is_placeholder) {
                headers.remove(name);
                names.push(name);
            }
        }
        names
    }

    /// Adds the real values of the headers with these `names`, and the URL's login.
    pub fn insert_values(&self, headers: &mut HeaderMap, names: &[&HeaderName]) {
        for &name in names {
            for value in self.headers.get_all(name) {
                headers.append(name, value.clone());
            }
        }
        if let Some(login) = &self.login {
            headers.entry(AUTHORIZATION).or_insert(login.clone());
        }
    }

    /// The mask for an answer with this status.
    ///
    /// A header may also hold a project's name or a run's id, and masking those would damage a tool's results. So only
    /// an error, which is where servers repeat what they were sent, is searched for the values that are no credential.
    pub fn mask(&self, status: StatusCode) -> Mask {
        let mut values = Vec::new();
        for hidden in &self.hidden {
            if hidden.is_credential || !status.is_success() {
                values.push(hidden.value.clone());
            }
        }
        Mask::new(values)
    }
}

/// Splits a header's value after its scheme and the space. The first part is empty if there is no scheme.
fn split_scheme(value: &str) -> (&str, &str) {
    let lowercase = value.to_ascii_lowercase();
    let scheme = SCHEMES.iter().find(|&scheme| lowercase.starts_with(scheme));
    value.split_at(scheme.map_or(0, |scheme| scheme.len()))
}
