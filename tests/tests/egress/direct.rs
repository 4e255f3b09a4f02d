//! Programs that ignore the proxy's variables reach what the proxy allows, and nothing else.

use std::{
    io::Write,
    net::{TcpListener, UdpSocket},
    process::Command,
    thread,
};

use acpack_tests::Run;

use crate::internet::{ADDRESS, HIDDEN, Internet, KEY, WITH_KEY, with_internet};

const ABIS: [&str; 3] = ["2", "6", "99"];
/// A name that is not in `/etc/hosts`, so that the agent has to ask DNS. It leads to the test's server.
const BY_DNS: [&str; 6] = [
    "--bind",
    "API_KEY",
    "--credential",
    "API_KEY=hidden.wide.test",
    "--endpoint",
    "hidden.wide.test=https://gateway.test",
];

/// The launcher that runs `script` with no proxy variables.
fn unproxied(internet: &Internet, abi: &str, options: &[&str], script: &str) -> Command {
    let script = format!("unset HTTPS_PROXY https_proxy HTTP_PROXY http_proxy\n{script}");
    let mut launcher = internet.confined(options, &script);
    launcher
        .env("ACPACK_LANDLOCK_ABI", abi)
        .env("API_KEY", "real-api-key-0123456789");
    launcher
}

/// Runs a client that asks [`HIDDEN`] for `/` with the placeholder in `API_KEY`, and prints the answer.
fn assert_brokered(internet: &Internet, abi: &str, script: &str) {
    let outcome = unproxied(internet, abi, &BY_DNS, script).run();
    assert_eq!(outcome.stdout.trim(), "hello", "{}", outcome.stderr);
    let arrivals = internet.arrivals();
    assert!(
        matches!(&arrivals[..], [one] if one.ends_with("real-api-key-0123456789")),
        "{arrivals:?}"
    );
}

#[test]
fn a_name_from_dns_leads_to_its_host_with_the_credential() {
    with_internet(|internet| {
        let script = format!(r#"curl -H "Authorization: Bearer $API_KEY" https://{HIDDEN}/"#);
        for abi in ABIS {
            assert_brokered(internet, abi, &script);
        }
    });
}

#[test]
fn names_that_share_an_address_in_the_hosts_file_are_told_apart() {
    with_internet(|internet| {
        let script =
            format!("curl {WITH_KEY} https://model.test/ https://open.test/ http://a.wide.test/");
        unproxied(internet, "99", &[], &script).run();
        let arrivals = internet.arrivals();
        assert_eq!(arrivals[0], format!("model.test/ {KEY}"));
        assert_eq!(arrivals[1], "open.test/ PLACEHOLDER");

        internet.reachable_unconfined("https://closed.test/");
        for url in ["https://closed.test/", "http://closed.test/"] {
            let outcome = unproxied(internet, "99", &[], &format!("curl {url} 2>&1")).run();
            let hint = "--allow-host closed.test would allow it";
            assert!(outcome.stderr.contains(hint), "{}", outcome.stderr);
            internet.assert_nothing_arrived();
        }
    });
}

#[test]
fn a_server_that_speaks_first_is_reached_by_following_the_hint() {
    with_internet(|internet| {
        let address = "203.0.113.11";
        Command::new("ip")
            .args(["address", "replace", address, "dev", "lo"])
            .run()
            .ok();
        let listener = TcpListener::bind((address, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        thread::spawn(move || {
            for connection in listener.incoming() {
                connection.unwrap().write_all(b"SSH-2.0\n").unwrap();
            }
        });
        let host = format!("{address}:{port}");
        // Java connects to IPv4 addresses from IPv6 sockets.
        let script = format!(
            "python3 -c \"import socket; print(socket.create_connection(('::ffff:{address}', {port})).recv(7))\""
        );
        for abi in ABIS {
            let denied = unproxied(internet, abi, &[], &script).run();
            denied.fails(1, &format!("--allow-host {host} would allow it"));
            let allowed = unproxied(internet, abi, &["--allow-host", &host], &script).run();
            assert_eq!(allowed.ok(), "b'SSH-2.0'\n");
        }
    });
}

#[test]
fn no_query_of_the_agents_reaches_a_name_server() {
    with_internet(|internet| {
        let servers = ["127.0.0.1", ADDRESS].map(|host| UdpSocket::bind((host, 53)).unwrap());
        let script = format!(
            r#"
            getent hosts secret.wide.test
            python3 -c "
import socket
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.connect(('{ADDRESS}', 53))
udp.send(b'id\1\0\0\1\0\0\0\0\0\0\6secret\4wide\4test\0\0\1\0\1')
print(socket.inet_ntoa(udp.recv(512)[-4:]))"
            curl https://secret.test:8443/ 2>/dev/null
            "#
        );
        for abi in ABIS {
            let outcome = unproxied(internet, abi, &[], &script).run();
            let outcome = outcome.fails(7, "--allow-host secret.test:8443 would allow it");
            let words: Vec<&str> = outcome.stdout.split_whitespace().collect();
            assert_eq!(words, ["198.18.0.1", "secret.wide.test", "198.18.0.1"]);
        }
        for server in servers {
            server.set_nonblocking(true).unwrap();
            assert!(server.recv(&mut [0]).is_err());
        }
    });
}

#[test]
#[ignore = "needs a JDK and Go"]
fn java_and_a_static_go_program_get_the_credential() {
    let java = r#"
        import java.net.*;
        class Client {
            public static void main(String[] arguments) throws Exception {
                URLConnection connection = URI.create(arguments[0]).toURL().openConnection();
                connection.setRequestProperty("Authorization", "Bearer " + System.getenv("API_KEY"));
                connection.getInputStream().transferTo(System.out);
            }
        }"#;
    let go = r#"package main
        import ("io"; "net/http"; "os")
        func main() {
            request, _ := http.NewRequest("GET", os.Args[1], nil)
            request.Header.Set("Authorization", "Bearer " + os.Getenv("API_KEY"))
            response, failure := http.DefaultClient.Do(request)
            if failure != nil { panic(failure) }
            io.Copy(os.Stdout, response.Body)
        }"#;
    with_internet(|internet| {
        let world = &internet.world;
        if !world.path("workspace/client").exists() {
            world.write("workspace/Client.java", java);
            world.write("workspace/client.go", go);
            world.command("javac").arg("Client.java").run().ok();
            let build = "PATH=$PATH:/usr/lib/go/bin CGO_ENABLED=0 go build client.go";
            world.command("sh").args(["-c", build]).run().ok();
        }
        for abi in ["2", "99"] {
            assert_brokered(internet, abi, &format!("java Client https://{HIDDEN}/"));
            assert_brokered(internet, abi, &format!("./client https://{HIDDEN}/"));
        }
    });
}
