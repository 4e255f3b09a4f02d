//! Which hosts are reached.

use acpack_tests::{Run, acp::Client};
use serde_json::json;

use crate::internet::{ADDRESS, with_internet};

#[test]
fn allowed_hosts_are_reached_by_https_and_http() {
    with_internet(|net| {
        let script = "curl https://open.test/a https://A.Wide.test./b http://open.test/c; curl -p http://open.test/d";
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
            let script = format!("curl {url}");
            net.confined(&[], &script)
                .run()
                .fails(56, "403")
                .fails(56, &format!("--allow-host {host} "));
            net.assert_nothing_arrived();
            assert_eq!(
                net.confined(&["--allow-host", host], &script).run().ok(),
                "hello\n"
            );
            net.origin.take();
        }
        let answer = net.output(&format!(
            "curl -w '%{{http_code}}' http://closed.test/ http://{ADDRESS}/"
        ));
        assert!(
            answer.contains("--allow-host closed.test would allow it\n403")
                && !answer.contains("hello"),
            "{answer}"
        );
        net.assert_nothing_arrived();
    });
}

#[test]
fn there_is_no_way_round_the_proxy() {
    with_internet(|net| {
        let arguments =
            format!("--noproxy '*' --resolve open.test:443:{ADDRESS} https://open.test/");
        net.reachable_unconfined(&arguments);
        net.confined(&[], &format!("curl {arguments}"))
            .run()
            .fails(7, "curl");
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
    with_internet(|net| {
        let launcher = net.confined(
            &[],
            "curl -w '%{http_code}' https://uncertified.test/; ! curl https://closed.test/",
        );
        let mut shell = net.world.command("sh");
        let mut arguments: Vec<_> = launcher.get_args().collect();
        arguments.splice(1..1, ["--events-fd".as_ref(), "3".as_ref()]);
        shell
            .args(["-c", r#"exec "$0" "$@" 3>../events"#])
            .arg(launcher.get_program())
            .args(arguments);
        let answer = shell
            .envs(
                launcher
                    .get_envs()
                    .flat_map(|(name, value)| Some((name, value?))),
            )
            .run()
            .ok();
        assert!(
            answer.contains("TLS failed") && answer.ends_with("502"),
            "{answer}"
        );
        let events: Vec<serde_json::Value> = net
            .world
            .read("events")
            .lines()
            .map(|line| line.parse().unwrap())
            .collect();
        let reported = |event, field, value| {
            events
                .iter()
                .any(|it| it["event"] == event && it[field] == value)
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
def tunnel():
    proxy = socket.create_connection(("127.0.0.1", int(os.environ["https_proxy"].rsplit(":")[-1])))
    try:
        proxy.sendall(b"CONNECT model.test:443 HTTP/1.1\r\n\r\n")
        return proxy if b" 200 " in proxy.recv(200) else None
    except OSError:
        return None
print(sum(map(bool, [tunnel() for _ in range(400)])))'
        curl --retry 5 --retry-all-errors https://open.test/"#;
    with_internet(|net| {
        assert_eq!(
            net.confined(&[], script)
                .run()
                .fails(0, "384 connections")
                .stdout,
            "384\nhello\n"
        );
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
            let mut client = Client::start(
                net.world
                    .launcher()
                    .args(["run", &pack, "--isolation", net.mode])
                    .args(options),
            );
            client.new_session(
                &net.world.workspace(),
                &[json!({ "type": "http", "url": "http://closed.test/mcp" })],
            );
            assert_eq!(net.world.read("workspace/answer"), answer);
        }
    });
}
