//! The MCP servers that the client names: making them reachable, and keeping their secrets from the agent.

use serde_json::json;

use super::{fault::Fault, json::Json, lookup::Change, message::Message, settings::Settings};
use crate::{mcp_access::McpAccess, policy::network::Destination};

pub const MCP_SERVERS: &str = "mcpServers";

/// Makes the servers in `message` reachable. Gives the list to pass instead, if it must change.
pub fn arrange(settings: &Settings, message: &Message) -> Result<Option<String>, Fault> {
    let servers = message.body.list(MCP_SERVERS)?;
    let mut entries = Vec::new();
    let mut is_changed = false;
    for server in &servers {
        let changed = arrange_one(settings, server)?;
        is_changed |= changed.is_some();
        entries.push(changed.unwrap_or_else(|| server.text.to_owned()));
    }
    Ok(is_changed.then(|| format!("[{}]", entries.join(","))))
}

/// Gives the entry to pass instead, if the agent is to reach the server through the proxy's port.
fn arrange_one(settings: &Settings, server: &Json) -> Result<Option<String>, Fault> {
    let Some(destination) = destination(server)? else {
        return Ok(None);
    };
    let access = read_access(server)?;
    // A loopback port cannot be opened on macOS, or if it is taken inside. The proxy's port leads there all the same.
    let is_reachable = (settings.reach)(&destination.host, destination.port).is_ok();
    if is_reachable && !access.may_hold_a_secret() {
        return Ok(None);
    }
    let McpAccess { url, headers } = (settings.link)(access)?;
    let headers: Vec<_> = headers
        .iter()
        .map(|(name, value)| json!({ "name": name, "value": value }))
        .collect();
    Ok(Some(server.with(&[
        Change::Set("url", &json!(url).to_string()),
        Change::Set("headers", &json!(headers).to_string()),
    ])))
}

/// Where the agent will reach `server` over the network, if it will.
fn destination(server: &Json) -> Result<Option<Destination>, Fault> {
    let transport = server.get("type")?.as_str();
    let url = server.get("url")?.as_str();
    let destination = url.and_then(|url| Destination::of_server(&url));
    if matches!(transport.as_deref(), Some("http" | "sse")) && destination.is_none() {
        return Err(Fault::invalid_params(
            "an MCP server's url must be http:// or https://, with a host",
        ));
    }
    // An entry of an unknown type, or of none, counts too if it has such a URL: its headers are as secret as any.
    Ok(destination)
}

fn read_access(server: &Json) -> Result<McpAccess, Fault> {
    let mut headers = Vec::new();
    for header in server.list("headers")? {
        let name = header.string("name")?.into_owned();
        headers.push((name, header.string("value")?.into_owned()));
    }
    let url = server.string("url")?.into_owned();
    Ok(McpAccess { url, headers })
}
