//! The client's MCP servers on other machines.

use acpack_tests::acp::Client;
use serde_json::json;

use crate::internet::{Internet, with_internet};

const TOKEN: &str = "mcp-3f9a1c7e2b8d6035";

/// The agent sends the header that it got, or else `OTHER_LOGIN`, to the URL that it got.
const AGENT: &str = r#"#!/bin/sh
read -r request
member() { echo "$request" | sed "s/.*\"$1\":\"\([^\"]*\)\".*/\1/"; }
curl -sS -m 60 -H "Authorization: ${OTHER_LOGIN:-$(member value)}" "$(member url)" >answer
echo '{"jsonrpc":"2.0","id":1,"result":{"sessionId":"s"}}'"#;

fn answer_from(net: &Internet, url: &str, options: &[&str]) -> String {
    let pack = net.world.install_script(AGENT, json!({}));
    let mut launcher = net.world.launcher();
    launcher
        .args(["run", &pack, "--isolation", net.mode])
        .args(options)
        .env("SSL_CERT_FILE", net.world.path("authority.pem"));
    let header = json!({ "name": "Authorization", "value": format!("Bearer {TOKEN}") });
    let server = json!({ "type": "http", "url": url, "headers": [header] });
    Client::start(&mut launcher).new_session(&net.world.workspace(), &[server]);
    net.world.read("workspace/answer")
}

#[test]
fn a_server_gets_its_header_over_https_and_http_under_the_usual_rules() {
    with_internet(|net| {
        let masked = format!("bad key Bearer {}!", "*".repeat(TOKEN.len()));
        for url in ["https://closed.test/reflect", "http://closed.test/reflect"] {
            assert_eq!(answer_from(net, url, &[]), masked);
            assert_eq!(net.arrivals(), [format!("closed.test/reflect {TOKEN}")]);
        }
        let compressed = answer_from(net, "https://closed.test/reflect-compressed", &[]);
        assert!(compressed.contains("compressed its answer"), "{compressed}");
        net.origin.take();

        let unverified = answer_from(net, "https://uncertified.test/", &[]);
        assert!(unverified.contains("TLS failed"), "{unverified}");
        let local = answer_from(net, "http://a.localhost/", &[]);
        assert!(local.contains("loopback"), "{local}");
        let offline = answer_from(net, "https://closed.test/", &["--offline"]);
        assert_eq!(offline, "acpack: --offline allows no host\n");
        net.assert_nothing_arrived();
    });
}

#[test]
fn a_link_to_a_guarded_host_takes_no_strangers_key() {
    with_internet(|net| {
        let url = "https://closed.test/mcp";
        let guard = "--credential=TOKEN=closed.test";
        assert_eq!(answer_from(net, url, &[guard]), "hello\n");
        assert_eq!(net.arrivals(), [format!("closed.test/mcp {TOKEN}")]);

        let refused = answer_from(net, url, &[guard, "--env=OTHER_LOGIN=Bearer theirs"]);
        assert!(refused.contains("not this launch's"), "{refused}");
        net.assert_nothing_arrived();
    });
}
