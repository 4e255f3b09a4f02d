//! The agent reaches the client's MCP servers on loopback, and never holds their secrets.

use acpack_tests::{
    MODES, World,
    acp::Client,
    mock::server::{Answer, Request, Server, ok, redirect, response},
    stage::{Stage, launcher},
};
use serde_json::{Value, json};

const TOKEN: &str = "header-3f9a1c7e2b8d";
const QUERY_TOKEN: &str = "query-6035e4b1a9c2";
const PASSWORD: &str = "login-8d2e7a4c1f60";
const PATH_TOKEN: &str = "path-5b1d9e3a7c24";
const PROJECT: &str = "project-number-42";

/// What each script can use. Its requests carry the headers that the agent got.
const PRELUDE: &str = r#"
import json, sys, urllib.error, urllib.request

opening = json.loads(input())
server = opening["params"]["mcpServers"][0]

def send(url, method="GET"):
    headers = {header["name"]: header["value"] for header in server["headers"]}
    try:
        return urllib.request.urlopen(urllib.request.Request(url, method=method, headers=headers), timeout=30)
    except urllib.error.HTTPError as error:
        return error

def text(url, method="GET"):
    answer = send(url, method)
    return f"{answer.status} {answer.headers['x-got']} {answer.read().decode()}"
"#;

/// Names `server` to an agent that evaluates the Python in `script`. Gives the value that it left in `seen`.
///
/// Neither that nor the request that the agent got may hold a secret.
fn agent_sees(mode: &str, server: Value, script: &str) -> Value {
    let world = World::new();
    let answer = r#"print(json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"sessionId": "s", "seen": seen, "opening": opening}}))"#;
    let code = format!("{PRELUDE}\n{script}\n{answer}\n");
    world.write("workspace/agent.py", code);
    let pack = world.install_script("#!/bin/sh\nexec python3 agent.py\n", json!({}));
    let mut client = Client::start(launcher(&world, &pack).args(["--isolation", mode]));
    let params = json!({ "cwd": world.workspace(), "mcpServers": [server] });
    let result = client.result("session/new", params);
    let visible = result.to_string() + &client.stderr();
    for secret in [TOKEN, QUERY_TOKEN, PASSWORD, PATH_TOKEN] {
        assert!(!visible.contains(secret), "{visible}");
    }
    result["seen"].clone()
}

fn entry(transport: &str, url: String) -> Value {
    let headers = json!([
        { "name": "Authorization", "value": format!("Bearer {TOKEN}") },
        { "name": "X-Project", "value": PROJECT },
    ]);
    json!({ "type": transport, "name": "tools", "url": url, "headers": headers })
}

/// The method, path and authorization of each request so far.
fn arrivals(server: &Server) -> Vec<String> {
    let describe = |request: &Request| {
        let login = request.headers.get("authorization");
        let login = login.map_or("", String::as_str);
        format!("{} {} {login}", request.method, request.path)
    };
    server.requests().iter().map(describe).collect()
}

fn stars(text: &str) -> String {
    "*".repeat(text.len())
}

#[test]
fn the_real_values_reach_the_server_and_do_not_come_back() {
    for mode in MODES.into_iter().chain(["none"]) {
        let server = Server::start(|request| {
            let echo = format!("x-got: {}\r\n", request.headers["authorization"]);
            let project = &request.headers["x-project"];
            Answer::Bytes(match request.method.as_str() {
                "POST" => response(200, &echo, format!("{project} {QUERY_TOKEN}").as_bytes()),
                _ => response(404, &echo, format!("{project} {}", request.path).as_bytes()),
            })
        });
        let path = format!("/{PATH_TOKEN}/mcp");
        let url = format!("{}{path}?api_key={QUERY_TOKEN}", server.url);
        let script =
            r#"seen = [text(server["url"], method) for method in ["POST", "GET", "TRACE"]]"#;
        let seen = agent_sees(mode, entry("http", url), script);

        let bearer = format!("Bearer {}", stars(TOKEN));
        let key = stars(QUERY_TOKEN);
        assert_eq!(seen[0], format!("200 {bearer} {PROJECT} {key}"));
        let hidden = format!("{} {}?api_key={key}", stars(PROJECT), stars(&path));
        assert_eq!(seen[1], format!("404 {bearer} {hidden}"));
        assert!(seen[2].as_str().unwrap().starts_with("403"), "{seen}");
        let rest = format!("{path}?api_key={QUERY_TOKEN} Bearer {TOKEN}");
        assert_eq!(
            arrivals(&server),
            [format!("POST {rest}"), format!("GET {rest}")]
        );
    }
}

#[test]
fn a_login_in_the_url_is_sent_as_basic() {
    let basic = "bUBlOmxvZ2luLThkMmU3YTRjMWY2MA==";
    let server = Server::start(|request| ok(request.headers["authorization"].as_bytes()));
    let url = format!("http://m%40e:{PASSWORD}@localhost:{}/mcp", server.port);
    let entry = json!({ "type": "http", "name": "tools", "url": url, "headers": [] });
    let seen = agent_sees("landlock", entry, r#"seen = text(server["url"])"#);
    assert_eq!(seen, format!("200 None Basic {}", stars(basic)));
    assert_eq!(arrivals(&server), [format!("GET /mcp Basic {basic}")]);
}

#[test]
fn a_token_in_the_path_is_hidden_without_any_header() {
    let server = Server::start(|_| ok(b"tools"));
    let path = format!("/s/{PATH_TOKEN}/mcp");
    let url = format!("{}{path}", server.url);
    let entry = json!({ "type": "http", "name": "tools", "url": url, "headers": [] });
    let seen = agent_sees("landlock", entry, r#"seen = text(server["url"])"#);
    assert_eq!(seen, "200 None tools");
    assert_eq!(arrivals(&server), [format!("GET {path} ")]);
}

#[test]
fn the_values_go_only_to_urls_that_the_client_or_the_server_named() {
    let other = Server::start(|_| ok(b"other"));
    let elsewhere = format!("{}/away", other.url);
    let server = Server::start(move |request| match request.path.as_str() {
        "/mcp" => redirect(&format!("http://{}/a/b", request.headers["host"])),
        "/a/b" => redirect(&format!("../c?token={TOKEN}")),
        "/admin" => ok(b"admin"),
        _ => redirect(&elsewhere),
    });
    let script = format!(
        r#"seen = [text(url) for url in [server["url"], server["url"] + "/../admin", "{}/admin"]]"#,
        server.url
    );
    // Only an unconfined agent can follow the redirect to the other server.
    let entry = entry("http", format!("{}/mcp", server.url));
    let seen = agent_sees("none", entry, &script);
    assert_eq!(seen[0], "200 None other");
    assert!(seen[1].as_str().unwrap().starts_with("400"), "{seen}");
    let arrived = arrivals(&server);
    let paths = ["/mcp", "/a/b", &format!("/c?token={TOKEN}")];
    let expected = paths.map(|path| format!("GET {path} Bearer {TOKEN}"));
    assert_eq!(arrived[..3], expected);
    assert!(arrived[3].starts_with("GET /admin Bearer acpack"));
    assert!(arrivals(&other)[0].starts_with("GET /away Bearer acpack"));
}

#[test]
fn the_endpoint_event_of_a_running_stream_leads_to_the_server() {
    let script = r#"
stream = send(server["url"])
assert stream.readline() == b"event: endpoint\n"
url = stream.readline().decode().removeprefix("data: ").strip()
assert url.split("/")[:3] == server["url"].split("/")[:3]
seen = [text(url, "POST"), next(line for line in stream if line.strip()).decode()]"#;
    for is_absolute in [false, true] {
        let server = Server::start(move |request| {
            if request.method == "POST" {
                return ok(b"accepted");
            }
            let mut url = format!("/messages?session=7&token={QUERY_TOKEN}");
            if is_absolute {
                url = format!("http://{}{url}", request.headers["host"]);
            }
            let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n";
            let events = format!("event: endpoint\r\ndata: {url}\r\n\r\ndata: {TOKEN}\n\n");
            Answer::Stall(format!("{head}{events}").into())
        });
        let url = format!("{}/sse?token={QUERY_TOKEN}", server.url);
        let seen = agent_sees("landlock", entry("sse", url), script);
        assert_eq!(seen[0], "200 None accepted");
        assert_eq!(seen[1], format!("data: {}\n", stars(TOKEN)));
        assert_eq!(
            arrivals(&server)[1],
            format!("POST /messages?session=7&token={QUERY_TOKEN} Bearer {TOKEN}")
        );
    }
}

#[test]
fn every_way_to_open_a_session_hides_the_same_and_changes_no_other_entry() {
    let server = Server::start(|_| ok(b""));
    let url = format!("{}/mcp", server.url);
    let mut untyped = entry("http", url.clone());
    untyped.as_object_mut().unwrap().remove("type");
    let servers = json!([
        entry("http", url.clone()),
        untyped,
        { "type": "http", "name": "open", "url": url, "headers": [] },
        { "name": "stdio", "command": "/bin/cat", "args": [], "env": [] },
    ]);
    let mut stage = Stage::new(json!({}));
    let mut lists = Vec::new();
    for method in [
        "session/new",
        "session/fork",
        "session/load",
        "session/resume",
    ] {
        let cwd = stage.world.workspace();
        let params = json!({ "sessionId": "s", "cwd": cwd, "mcpServers": servers });
        let answer = json!({ "result": { "sessionId": method } });
        lists.push(stage.exchange(method, params, answer).0["mcpServers"].clone());
    }
    assert!(lists.iter().all(|list| *list == lists[0]));
    assert!(!lists[0].to_string().contains(TOKEN));
    assert_eq!(lists[0][0]["name"], "tools");
    assert_eq!([&lists[0][2], &lists[0][3]], [&servers[2], &servers[3]]);

    for headers in [
        json!({ "Authorization": TOKEN }),
        json!([{ "name": "Authorization", "value": format!("{TOKEN}\nA: b") }]),
        json!([{ "name": format!("Bearer {TOKEN}"), "value": "" }]),
    ] {
        let server = json!({ "type": "http", "url": url, "headers": headers });
        let params = json!({ "cwd": stage.world.workspace(), "mcpServers": [server] });
        let error = stage.refused("session/new", params).to_string();
        assert!(
            error.contains("header") && !error.contains(TOKEN),
            "{error}"
        );
    }
}
