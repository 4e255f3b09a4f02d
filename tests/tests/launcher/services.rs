//! The services of the host that the caller grants, and the agent's servers that it publishes.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    os::unix::net::UnixListener,
    path::Path,
    process::Stdio,
    thread,
    time::Duration,
};

use acpack_tests::{Run, World, eventually, own_network};
use serde_json::json;

use crate::matrix::in_every_case;

/// Says hello on each connection, until the test's process ends.
fn greet<S: Write>(mut accept: impl FnMut() -> io::Result<S> + Send + 'static) {
    thread::spawn(move || {
        while let Ok(mut connection) = accept() {
            let _ = connection.write_all(b"hello");
        }
    });
}

fn tcp_service(address: &str) {
    let listener = TcpListener::bind(address).unwrap();
    greet(move || Ok(listener.accept()?.0));
}

/// Gives the socket's path.
fn unix_service(path: &Path) -> String {
    let listener = UnixListener::bind(path).unwrap();
    greet(move || Ok(listener.accept()?.0));
    path.display().to_string()
}

/// The option and value that a denial says would allow it.
fn hint(stderr: &str) -> Vec<&str> {
    let before = stderr.split(" would allow it").next().unwrap();
    let start = before.rfind(" --").expect(stderr);
    before[start..].split_whitespace().collect()
}

#[test]
fn a_loopback_service_is_reached_when_granted_and_no_other() {
    own_network(|| {
        for address in [
            "127.0.0.1:5432",
            "[::1]:6379",
            "127.0.0.1:80",
            "127.0.0.1:9000",
        ] {
            tcp_service(address);
        }
        let options = [
            "--allow-host",
            "localhost:5432",
            "--allow-host",
            "[::1]:6379",
            "--allow-host",
            "127.0.0.1",
        ];
        let places = [
            "greet",
            "localhost:5432",
            "::1:6379",
            "127.0.0.1:80",
            "127.0.0.1:9000",
        ];
        in_every_case(|case| {
            let denied = case.python(&options, &places).run().fails(0, "9000");
            assert_eq!(denied.stdout, "hello\nhello\nhello\nrefused\n");
            let mut hinted = case.python(&hint(&denied.stderr), &["greet", "127.0.0.1:9000"]);
            assert_eq!(hinted.run().ok(), "hello\n");
        });
    });
}

#[test]
fn a_socket_is_reached_when_granted_and_no_other() {
    in_every_case(|case| {
        // Beneath /tmp, where ssh-agent keeps its socket, and by way of a link, as /var/run is.
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        std::fs::create_dir(folder.path().join("run")).unwrap();
        std::os::unix::fs::symlink("run", folder.path().join("link")).unwrap();
        let granted = unix_service(&folder.path().join("link/granted"));
        let beside = unix_service(&folder.path().join("link/beside"));
        let visible = unix_service(&case.world.path("workspace/visible"));
        let mut chmod = case.world.command("chmod");
        chmod.args(["-R", "777"]).arg(folder.path()).run().ok();

        let options = ["--allow-socket", &granted];
        let mut launcher = case.python(&options, &["greet", &granted, &visible, &beside]);
        let denied = launcher.run().fails(0, "visible");
        assert_eq!(denied.stdout, "hello\nrefused\nrefused\n");
        let mut hinted = case.python(&hint(&denied.stderr), &["greet", &visible]);
        assert_eq!(hinted.run().ok(), "hello\n");
    });
}

#[test]
fn a_granted_socket_that_the_agent_replaces_leads_nowhere_now_or_later() {
    in_every_case(|case| {
        let granted = unix_service(&case.world.path("workspace/granted"));
        let other = unix_service(&case.world.path("workspace/other"));
        let options = ["--allow-socket", &granted];
        let first = case
            .python(&options, &["replace_socket", &granted, &other])
            .run();
        assert_eq!(first.fails(0, "denied").stdout, "hello\nrefused\nrefused\n");
        case.exec(&options, &["true"])
            .run()
            .refused("which an agent can change");
    });
}

#[test]
#[ignore = "needs openssh-client"]
fn ssh_agent_signs_for_the_agent() {
    in_every_case(|case| {
        let world = &case.world;
        let mut keygen = world.command("ssh-keygen");
        keygen
            .args(["-q", "-t", "ed25519", "-N", "", "-f", "../key"])
            .run()
            .ok();
        world.write("workspace/key.pub", world.read("key.pub"));
        case.user.own(world);
        let socket = world.path("agent.sock");
        let mut agent = case.user.command(world, "ssh-agent");
        agent.args(["-D", "-a"]).arg(&socket).stdout(Stdio::null());
        let mut agent = agent.spawn().unwrap();
        eventually(Duration::from_secs(10), "ssh-agent takes the key", || {
            let mut add = case.user.command(world, "ssh-add");
            add.arg("../key").env("SSH_AUTH_SOCK", &socket).run().code == Some(0)
        });
        let sign = |options: &[&str]| {
            let mut launcher = case.exec(options, &["ssh-add", "-T", "key.pub"]);
            launcher.env("SSH_AUTH_SOCK", &socket).run()
        };
        let with = sign(&["--allow-socket", socket.to_str().unwrap()]);
        let without = sign(&[]);
        agent.kill().unwrap();
        agent.wait().unwrap();
        with.ok();
        without.fails(2, "authentication agent");
    });
}

#[test]
fn a_published_server_answers_on_the_hosts_loopback() {
    own_network(|| {
        in_every_case(|case| {
            for host in ["127.0.0.1", "::1"] {
                let mut launcher = case.python(&["--publish", "5173"], &["serve", host, "5173"]);
                launcher.stdin(Stdio::piped()).stdout(Stdio::piped());
                let mut child = launcher.spawn().unwrap();
                let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
                assert_eq!(output.next().unwrap().unwrap(), "listening");

                let mut browser = TcpStream::connect((host, 5173)).unwrap();
                browser.write_all(b"page").unwrap();
                browser.shutdown(Shutdown::Write).unwrap();
                let mut answer = String::new();
                browser.read_to_string(&mut answer).unwrap();
                assert_eq!(answer, "PAGE");
                assert!(child.wait().unwrap().success());
            }
        });
    });
}

#[test]
fn a_grant_that_could_not_work_is_refused() {
    let world = World::new();
    let pack = world.install_tiny();
    let socket = unix_service(&world.path("socket"));
    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = holder.local_addr().unwrap().port().to_string();
    let refusals: [(&[&str], &str); 6] = [
        (&["--allow-read", &socket], "use --allow-socket"),
        (&["--allow-write", &socket], "use --allow-socket"),
        (&["--allow-socket", "missing"], "cannot be found"),
        (&["--allow-socket", "."], "is not a socket"),
        (&["--publish", &taken], "use another port"),
        (
            &["--publish", "80", "--allow-host", "localhost"],
            "drop one of the two",
        ),
    ];
    for (options, cause) in refusals {
        world
            .shell(&pack, "auto", options, "true")
            .run()
            .refused(cause);
    }
}

#[test]
fn each_grant_is_explained() {
    let world = World::new();
    let socket = unix_service(&world.path("socket"));
    let explain = |more: &[&str]| {
        let mut launcher = world.launcher();
        launcher
            .args([
                "run",
                &world.install_tiny(),
                "--explain",
                "--publish",
                "5173",
            ])
            .args(["--allow-socket", &socket, "--allow-host", "127.0.0.1:5432"]);
        launcher.args(more).run()
    };
    let services = json!({ "ports": ["127.0.0.1:5432"], "sockets": [socket], "published": [5173] });
    assert_eq!(explain(&["--json"]).json()["policy"]["services"], services);
    let text = explain(&[]).ok();
    for line in [
        "service 127.0.0.1:5432",
        &format!("socket {socket}"),
        "published port 5173",
        "its own rights",
    ] {
        assert!(text.contains(line), "{text}");
    }
}
