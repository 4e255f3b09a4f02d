//! An MCP server over streamable HTTP, with the tools `shout`, `fail` and `crash`.

use serde_json::{Value, json};

use super::{Reply, Request, Service};

const TOKEN: &str = "Bearer mcp-token";
const SESSION: &str = "mcp-session";

pub fn start() -> Service {
    Service::start(answer)
}

/// The entry of `mcpServers` with which an ACP client names the server.
pub fn binding(name: &str, service: &Service) -> Value {
    json!({
        "type": "http",
        "name": name,
        "url": format!("{}/mcp", service.url()),
        "headers": [{ "name": "Authorization", "value": TOKEN }],
    })
}

fn answer(request: &Request) -> Reply {
    let has_header =
        |name: &str, value| request.headers.get(name).is_some_and(|sent| sent == value);
    let method = request.body["method"].as_str().unwrap_or_default();
    let id = &request.body["id"];
    let params = &request.body["params"];

    if !has_header("authorization", TOKEN) {
        return Reply::empty(401);
    }
    if method == "initialize" {
        return initialize(id, params);
    }
    if !has_header("mcp-session-id", SESSION) {
        return Reply::empty(400);
    }
    if request.method != "POST" {
        return Reply::empty(405);
    }
    // A notification is accepted, and has no response.
    if id.is_null() {
        return Reply::empty(202);
    }
    match method {
        "tools/list" => list_tools(id, params),
        "tools/call" if params["name"] == "shout" => shout(id, params),
        "tools/call" if params["name"] == "fail" => fail(id),
        _ => crash(id),
    }
}

fn response(id: &Value, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "result": result })
}

fn initialize(id: &Value, params: &Value) -> Reply {
    let result = json!({
        "protocolVersion": params["protocolVersion"],
        "capabilities": { "tools": {} },
        "serverInfo": { "name": "mock", "version": "1" },
    });
    let mut reply = Reply::json(&response(id, result));
    reply.headers.push(("mcp-session-id", SESSION.into()));
    reply
}

/// Lists the tools on two pages.
fn list_tools(id: &Value, params: &Value) -> Reply {
    let tool = |name| {
        json!({
            "name": name,
            "description": format!("The {name} tool"),
            "inputSchema": { "type": "object", "properties": { "text": { "type": "string" } } },
        })
    };
    let page = if params["cursor"].is_null() {
        json!({ "tools": [tool("shout")], "nextCursor": "more" })
    } else {
        json!({ "tools": [tool("fail"), tool("crash")] })
    };
    Reply::json(&response(id, page))
}

/// Returns its text in upper case, in a stream of events that starts with a log message.
fn shout(id: &Value, params: &Value) -> Reply {
    let log = json!({
        "jsonrpc": "2.0",
        "method": "notifications/message",
        "params": { "level": "info", "data": "" },
    });
    let text = params["arguments"]["text"].as_str().unwrap().to_uppercase();
    let result = response(id, json!({ "content": [{ "type": "text", "text": text }] }));
    Reply::events([log, result].map(|message| format!("event: message\r\ndata: {message}")))
}

/// Reports a failure as the tool's result.
fn fail(id: &Value) -> Reply {
    let result = json!({
        "isError": true,
        "content": [{ "type": "text", "text": "ticket 7 is locked" }],
    });
    Reply::json(&response(id, result))
}

/// Reports a failure as a JSON-RPC error.
fn crash(id: &Value) -> Reply {
    let error = json!({ "code": -32050, "message": "out of order", "data": { "retryAfter": 42 } });
    Reply::json(&json!({ "jsonrpc": "2.0", "id": id, "error": error }))
}
