//! What real clients need of a proxy that reads their requests.

use acpack_tests::Run;
use hyper::Version;

use crate::{
    internet::{KEY, WITH_KEY, with_internet},
    origin::BIG_BYTES,
};

/// A shell command that runs `script` in Node.
///
/// The script can use `socket`, a TLS connection through the proxy to the credential's host, and
/// `authorization`, the header's value as the agent holds it.
fn node(protocol: &str, script: &str) -> String {
    format!(
        r#"node -e '
        setTimeout(() => process.exit(9), 60000).unref();
        const proxy = new URL(process.env.HTTPS_PROXY);
        const authorization = "Bearer " + process.env.MODEL_KEY;
        const connect = http.request({{
            host: proxy.hostname,
            port: proxy.port,
            method: "CONNECT",
            path: "model.test:443",
        }});
        connect.on("connect", (_, tunnel) => {{
            const socket = tls.connect({{
                socket: tunnel,
                servername: "model.test",
                ALPNProtocols: ["{protocol}"],
            }});
            {script}
        }});
        connect.end();'"#
    )
}

#[test]
fn each_piece_of_a_stream_arrives_before_the_next_is_sent() {
    with_internet(|net| {
        for arguments in [
            "--http1.1 https://model.test",
            "--http2 https://model.test",
            "https://model.test:8443",
            "https://open.test",
        ] {
            let script = format!(
                "curl -N {WITH_KEY} {arguments}/stream | (
                    read line
                    curl http://open.test/release
                    echo $line
                    cat
                )"
            );
            assert_eq!(net.output(&script), "first\nlast\n");
        }
    });
}

#[test]
fn http2_streams_run_both_ways_and_carry_trailers() {
    let script = r#"
        const session = http2.connect("https://model.test", { createConnection: () => socket });
        const stream = session.request(
            { ":method": "POST", ":path": "/duplex", authorization },
            { waitForTrailers: true },
        );
        stream.on("data", (piece) => {
            console.log(String(piece));
            const count = Number(piece);
            if (count < 3) {
                stream.write(String(count + 1));
            } else {
                stream.end();
            }
        });
        stream.on("wantTrailers", () => stream.sendTrailers({ "grpc-status": "7" }));
        stream.on("trailers", (trailers) => console.log("status", trailers["grpc-status"]));
        stream.on("close", () => process.exit(0));
        stream.write("1");"#;
    with_internet(|net| {
        assert_eq!(net.output(&node("h2", script)), "1\n2\n3\nstatus 7\n");
        assert_eq!(net.arrivals(), [format!("model.test/duplex {KEY}")]);
    });
}

#[test]
fn a_websocket_opens_with_the_real_key() {
    let script = r#"
        const headers = {
            host: "model.test",
            connection: "Upgrade",
            upgrade: "websocket",
            authorization,
        };
        const request = http.get({ createConnection: () => socket, path: "/socket", headers });
        request.on("upgrade", (_, websocket, firstBytes) => {
            let received = String(firstBytes);
            websocket.on("data", (piece) => {
                received += piece;
                if (received.endsWith("ping")) {
                    console.log(received);
                    process.exit(0);
                }
            });
            websocket.write("ping");
        });"#;
    with_internet(|net| {
        assert_eq!(
            net.output(&node("http/1.1", script)),
            format!("Bearer {}\nping\n", "*".repeat(KEY.len()))
        );
        assert_eq!(net.arrivals(), [format!("model.test/socket {KEY}")]);
    });
}

#[test]
fn upstream_connections_are_reused_across_clients() {
    with_internet(|net| {
        for (host, version) in [
            ("model.test", Version::HTTP_2),
            ("model.test:8443", Version::HTTP_11),
        ] {
            net.output(&format!(
                "for n in 1 2 3; do curl --http1.1 {WITH_KEY} https://{host}/; done"
            ));
            let seen = net.origin.take();
            assert_eq!(seen.len(), 3);
            for request in &seen {
                assert_eq!(request.connection, seen[0].connection);
                assert_eq!(request.version, version);
            }
        }
    });
}

#[test]
fn large_bodies_pass_whole_in_both_directions() {
    with_internet(|net| {
        let script = "for host in open.test model.test; do curl https://$host/big | wc -c; done
            head -c 3000000 /dev/urandom >sent
            curl --data-binary @sent https://model.test/duplex | cmp - sent";
        assert_eq!(net.output(script), format!("{BIG_BYTES}\n{BIG_BYTES}\n"));
    });
}

#[test]
fn a_failure_that_comes_before_the_end_of_the_upload_is_delivered() {
    let script = format!(
        r#"head -c 3000000 /dev/zero >sent
        for host in uncertified.test scoped.test; do
            curl -o /dev/null -w '%{{http_code}} ' {WITH_KEY} --data-binary @sent https://$host/unread
        done"#
    );
    with_internet(|net| {
        assert_eq!(net.output(&script), "502 403 ");
    });
}

#[test]
fn git_and_strict_python_trust_the_proxy() {
    let script = r#"/usr/bin/python3 -c '
import ssl, urllib.request
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
urllib.request.urlopen("https://model.test/python", context=context)'
        git ls-remote https://model.test/repository; true"#;
    with_internet(|net| {
        net.confined(&[], script).run().ok();
        assert_eq!(
            net.arrivals()[..2],
            [
                "model.test/python",
                "model.test/repository/info/refs?service=git-upload-pack"
            ]
        );
    });
}
