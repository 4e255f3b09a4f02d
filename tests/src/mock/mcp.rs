//! An MCP server over streamable HTTP, with the tools `shout`, `fail` and `crash`.

use serde_json::{Value, json};

use super::{Reply, Request, Service};

const TOKEN: &str = "Bearer mcp-token";
const SESSION: &str = "mcp-session";

pub fn start() -> Service {
    Service::start(answer)
}

/// How an ACP client names the server.
pub fn binding(name: &str, service: &Service) -> Value {
    let headers = [json!({ "name": "Authorization", "value": TOKEN })];
    json!({ "type": "http", "name": name, "url": format!("{}/mcp", service.url()), "headers": headers })
}

fn answer(request: &Request) -> Reply {
    let has = |name: &str, value| request.headers.get(name).is_some_and(|sent| sent == value);
    let (id, params) = (&request.body["id"], &request.body["params"]);
    let response = |result: Value| json!({ "jsonrpc": "2.0", "id": id, "result": result });
    let tool = |name| {
        let schema = json!({ "type": "object", "properties": { "text": { "type": "string" } } });
        json!({ "name": name, "description": format!("The {name} tool"), "inputSchema": schema })
    };
    match (
        request.body["method"].as_str().unwrap_or_default(),
        params["name"].as_str(),
    ) {
        _ if !has("authorization", TOKEN) => Reply::empty(401),
        ("initialize", _) => {
            let mut reply = Reply::json(&response(json!({
                "protocolVersion": params["protocolVersion"],
                "capabilities": { "tools": {} },
                "serverInfo": { "name": "mock", "version": "1" },
            })));
            reply.headers.push(("mcp-session-id", SESSION.into()));
            reply
        }
        _ if !has("mcp-session-id", SESSION) => Reply::empty(400),
        _ if request.method != "POST" => Reply::empty(405),
        _ if id.is_null() => Reply::empty(202),
        ("tools/list", _) if params["cursor"].is_null() => Reply::json(&response(
            json!({ "tools": [tool("shout")], "nextCursor": "more" }),
        )),
        ("tools/list", _) => {
            Reply::json(&response(json!({ "tools": [tool("fail"), tool("crash")] })))
        }
        ("tools/call", Some("shout")) => {
            let text = params["arguments"]["text"].as_str().unwrap().to_uppercase();
            let log = json!({ "jsonrpc": "2.0", "method": "notifications/message", "params": { "level": "info", "data": "" } });
            let result = response(json!({ "content": [{ "type": "text", "text": text }] }));
            Reply::events([log, result].map(|message| format!("event: message\r\ndata: {message}")))
        }
        ("tools/call", Some("fail")) => Reply::json(&response(
            json!({ "isError": true, "content": [{ "type": "text", "text": "ticket 7 is locked" }] }),
        )),
        _ => {
            let error =
                json!({ "code": -32050, "message": "out of order", "data": { "retryAfter": 42 } });
            Reply::json(&json!({ "jsonrpc": "2.0", "id": id, "error": error }))
        }
    }
}
