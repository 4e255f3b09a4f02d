//! Which hosts are reached.

use acpack_tests::{Run, acp::Client};
use serde_json::json;

use crate::{
    curl_status::{COULD_NOT_CONNECT, RECEIVE_ERROR},
    internet::{ADDRESS, with_internet},
};

#[test]
fn allowed_hosts_are_reached_by_https_and_http() {
    with_internet(|net| {
        let script = "
            curl https://open.test/a https://A.Wide.test./b http://open.test/c
            curl --proxytunnel http://open.test/d
        ";
        assert_eq!(net.output(script), "hello\n".repeat(4));
        assert_eq!(net.arrivals().len(), 4);
    });
}

#[test]
fn any_other_host_or_port_gets_a_403_that_names_the_flag() {
    with_internet(|net| {
        for (url, host) in [
            ("https://closed.test/", "closed.test"),
            ("https://open.test:8443/", "open.test:8443"),
        ] {
            net.reachable_unconfined(url);
            // curl's error goes to stdout, where the launcher's denial cannot split it.
            let script = format!("curl {url} 2>&1");
            let denied = net.confined(&[], &script).run();
            assert!(denied.stdout.contains("403"), "{denied:?}");
            denied.fails(RECEIVE_ERROR, &format!("--allow-host {host} "));
            net.assert_nothing_arrived();
            let allowed = net.confined(&["--allow-host", host], &script).run();
            assert_eq!(allowed.ok(), "hello\n");
            net.origin.take();
        }
        let answer = net.output(&format!(
            "curl -w '%{{http_code}}' http://closed.test/ http://{ADDRESS}/"
        ));
        assert!(
            answer.contains("--allow-host closed.test would allow it\n403"),
            "{answer}"
        );
        assert!(!answer.contains("hello"), "{answer}");
        net.assert_nothing_arrived();
    });
}

#[test]
fn there_is_no_way_round_the_proxy() {
    with_internet(|net| {
        let direct = |port: u16| {
            format!(
                "--noproxy '*' --resolve closed.test:{port}:{ADDRESS} https://closed.test:{port}/"
            )
        };
        net.reachable_unconfined(&direct(443));
        // curl writes its error a byte at a time, so on stderr the launcher's denial could split it.
        let run = |port| {
            net.confined(&[], &format!("curl {} 2>&1", direct(port)))
                .run()
        };
        // Allowed hosts share the address on this port, so only the handshake shows which one is meant.
        let outcome = run(443);
        assert!(
            outcome
                .stderr
                .contains("closed.test is not an allowed host"),
            "{outcome:?}"
        );
        assert_eq!(run(9443).code, Some(COULD_NOT_CONNECT));
        net.assert_nothing_arrived();
    });
}

#[test]
fn an_allowed_host_is_no_front_for_another_at_the_same_address() {
    with_internet(|net| {
        let by_server_name =
            |front| format!("--connect-to closed.test:443:{front}:443 https://closed.test/");
        for arguments in [
            by_server_name("open.test"),
            by_server_name("model.test") + " -k",
            "-H 'Host: closed.test' http://open.test/".into(),
            "-p -H 'Host: closed.test' http://open.test/".into(),
            "--http1.1 -H 'Host: closed.test' https://model.test/".into(),
            "--http2 -H 'Host: closed.test' https://model.test/".into(),
        ] {
            net.reachable_unconfined(arguments.trim_start_matches("-p "));
            net.confined(&[], &format!("! curl -f {arguments}"))
                .run()
                .fails(0, "names another host");
            net.assert_nothing_arrived();
        }
    });
}

#[test]
fn an_upstream_failure_is_a_502_and_an_event() {
    let script = "
        curl -w '%{http_code}' https://uncertified.test/
        ! curl https://closed.test/
    ";
    with_internet(|net| {
        let answer = net.confined_with_events(script).run().ok();
        assert!(answer.contains("TLS failed"), "{answer}");
        assert!(answer.ends_with("502"), "{answer}");
        let events = net.world.events();
        let reported = |kind, field, value| {
            events
                .iter()
                .any(|event| event["event"] == kind && event[field] == value)
        };
        assert!(
            reported("upstream-failure", "host", "uncertified.test:443"),
            "{events:?}"
        );
        assert!(
            reported("denial", "subject", "closed.test:443"),
            "{events:?}"
        );
        net.assert_nothing_arrived();
    });
}

#[test]
fn connections_past_the_limit_are_refused_until_some_close() {
    let script = r#"/usr/bin/python3 -c '
import os, socket

port = int(os.environ["https_proxy"].rsplit(":")[-1])
tunnels = []
for _ in range(400):
    proxy = socket.create_connection(("127.0.0.1", port))
    try:
        proxy.sendall(b"CONNECT model.test:443 HTTP/1.1\r\n\r\n")
        if b" 200 " in proxy.recv(200):
            tunnels.append(proxy)
    except OSError:
        pass
print(len(tunnels))'
        curl --retry 5 --retry-all-errors https://open.test/"#;
    with_internet(|net| {
        let outcome = net.confined(&[], script).run().fails(0, "384 connections");
        assert_eq!(outcome.stdout, "384\nhello\n");
    });
}

#[test]
fn the_client_can_name_a_host_unless_the_launch_is_offline() {
    let agent = r#"#!/bin/sh
        read -r request
        curl -sS -m 60 http://closed.test/ >answer
        echo '{"jsonrpc":"2.0","id":1,"result":{"sessionId":"s"}}'"#;
    with_internet(|net| {
        let pack = net.world.install_script(agent, json!({}));
        for (options, answer) in [
            (&[][..], "hello\n"),
            (&["--offline"], "acpack: --offline allows no host\n"),
        ] {
            let mut launcher = net.world.launcher();
            launcher.args(["run", &pack, "--isolation", net.mode]);
            let mut client = Client::start(launcher.args(options));
            let server = json!({ "type": "http", "url": "http://closed.test/mcp" });
            client.new_session(&net.world.workspace(), &[server]);
            assert_eq!(net.world.read("workspace/answer"), answer);
        }
    });
}
