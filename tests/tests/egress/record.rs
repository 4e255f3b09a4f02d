//! The `request` events, and the totals in `exit`.

use std::{
    io::Read, net::TcpListener, os::unix::net::UnixListener, process::Stdio, time::UNIX_EPOCH,
};

use acpack_tests::Run;
use serde_json::{Value, json};

use crate::{
    internet::{KEY, WITH_KEY, with_internet},
    origin::BIG_BYTES,
};

fn of_kind<'a>(events: &'a [Value], kind: &str) -> Vec<&'a Value> {
    events
        .iter()
        .filter(|event| event["event"] == kind)
        .collect()
}

#[test]
fn each_request_and_tunnel_is_recorded_without_a_secret() {
    let script = format!(
        "curl {WITH_KEY} -d 12345 'https://model.test/duplex?private=1'
        curl http://open.test/{KEY}
        curl {WITH_KEY} https://scoped.test/outside
        curl -o /dev/null https://open.test/big
        ! curl https://closed.test/
        curl -N {WITH_KEY} https://model.test/stream > first &
        until [ -s first ]; do sleep 0.02; done; rm first"
    );
    with_internet(|net| {
        let before = UNIX_EPOCH.elapsed().unwrap().as_millis();
        net.confined_with_events(&script).run().ok();
        let events = net.world.events();
        let mut requests = of_kind(&events, "request");
        requests.sort_by_key(|event| event["time_ms"].as_u64());
        let summary = |event: &&Value| {
            json!(["host", "method", "path", "status", "credential"].map(|field| &event[field]))
        };
        let hidden = format!("/{}", "*".repeat(KEY.len()));
        assert_eq!(
            requests.iter().map(summary).collect::<Vec<_>>(),
            [
                json!(["model.test:443", "POST", "/duplex", 200, "MODEL_KEY"]),
                json!(["open.test:80", "GET", hidden, 200, null]),
                json!(["scoped.test:443", "GET", "/outside", 403, null]),
                json!(["open.test:443", "CONNECT", null, 200, null]),
                json!(["model.test:443", "GET", "/stream", 200, "MODEL_KEY"]),
            ]
        );
        assert!(u128::from(requests[0]["time_ms"].as_u64().unwrap()) >= before);
        assert!(requests[0]["duration_ms"].is_u64());
        assert!(requests[3]["bytes_sent"].as_u64().unwrap() > 0);
        assert!(requests[3]["bytes_received"].as_u64().unwrap() > BIG_BYTES as u64);

        let hosts = &events.last().unwrap()["hosts"];
        assert_eq!(hosts.as_object().unwrap().len(), 4);
        assert_eq!(
            hosts["model.test:443"],
            json!({"requests": 2, "bytes_sent": 5, "bytes_received": "12345first\n".len()})
        );
        let text = net.world.read("events");
        assert!(!text.contains(KEY) && !text.contains("private=1"));
    });
}

#[test]
fn requests_crowd_out_no_denial_even_if_nobody_reads() {
    const REQUESTS: usize = 1100;
    let script = format!(
        "curl 'http://open.test/[1-{REQUESTS}]' > /dev/null; ! curl https://closed.test/ 2> /dev/null"
    );
    with_internet(|net| {
        let launcher = net.world.launcher_with("3>&1 >/dev/null");
        let mut launcher = net.add_launch(launcher, &["--events-fd=3"], &script);
        let mut child = launcher.stdout(Stdio::piped()).spawn().unwrap();
        assert!(child.wait().unwrap().success());
        let mut text = String::new();
        child.stdout.unwrap().read_to_string(&mut text).unwrap();

        let events: Vec<Value> = text.lines().map(|line| line.parse().unwrap()).collect();
        assert_eq!(of_kind(&events, "denial")[0]["subject"], "closed.test:443");
        let exit = events.last().unwrap();
        let reported = of_kind(&events, "request").len();
        assert!((1..REQUESTS).contains(&reported));
        assert_eq!(exit["dropped_events"], REQUESTS - reported);
        assert_eq!(exit["hosts"]["open.test:80"]["requests"], REQUESTS);
    });
}

#[test]
fn a_connection_is_recorded_even_if_the_proxy_reads_no_request_on_it() {
    with_internet(|net| {
        let service = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = service.local_addr().unwrap();
        let path = net.world.path(&format!("{}.sock", net.mode));
        let _socket = UnixListener::bind(&path).unwrap();
        let path = path.to_str().unwrap();
        let script = format!(
            r#"python3 -c "
import socket, ssl
socket.create_connection(('127.0.0.1', {}))
socket.socket(socket.AF_UNIX).connect('{path}')
ssl.create_default_context().wrap_socket(socket.create_connection(('model.test', 443)), server_hostname='model.test')
" "#,
            address.port()
        );
        let address = address.to_string();
        let options = [
            "--events-fd=3",
            "--allow-host",
            &address,
            "--allow-socket",
            path,
        ];
        let launcher = net.world.launcher_with("3>../events");
        net.add_launch(launcher, &options, &script).run().ok();

        let events = net.world.events();
        let mut hosts = Vec::new();
        for request in of_kind(&events, "request") {
            assert_eq!(request["method"], "CONNECT");
            hosts.push(request["host"].as_str().unwrap());
        }
        hosts.sort_unstable();
        assert_eq!(hosts, [path, &address, "model.test:443"]);
    });
}
