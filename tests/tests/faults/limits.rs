//! Input far past each stated limit of `launcher` is refused, by a process that has little memory and little time.

use std::io::Write;

use acpack_format::{Store, stored};
use acpack_tests::{Run, World};
use serde_json::json;

use crate::fixtures::{HUGE, capped, inflate};

#[test]
fn of_a_stored_pack() {
    for part in stored::PARTS {
        let world = World::new();
        let address = world.install_tiny();
        let folder = Store::relative_folder(address.parse().unwrap());
        inflate(&world, &format!("store/{}/{part}", folder.display()), HUGE);
        capped(&world, &world.shell(&address, "auto", &[], "true")).run().refused(part);
    }
}

#[test]
fn of_credentials() {
    let world = World::new();
    let key = json!({ "header": "authorization", "hosts": ["a.test"] });
    let address = world.install_script("#!/bin/sh\n", json!({ "credentials": { "KEY": key } }));
    for (bytes, cause) in [(17 << 10, "16"), (2 << 20, "1 MiB")] {
        world.write("object", json!({ "KEY": "k".repeat(bytes) }).to_string());
        let mut launcher = world.launcher_with("3<../object");
        launcher.args(["exec", &address, "--credentials-fd", "3", "--", "true"]);
        capped(&world, &launcher).run().refused(cause);
    }
}

#[test]
#[ignore = "slow; run by .ci/run"]
fn of_the_gate() {
    let world = World::new();
    let address = world.install_script("#!/bin/sh\ncat >/dev/null\n", json!({}));
    let mut client = acpack_tests::acp::Client::start(&mut capped(&world, world.launcher().args(["run", &address])));
    let request =
        |method: &str, params: &str| format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#);
    let servers = format!(r#"{{"cwd":{},"mcpServers":[{}0]}}"#, json!(world.workspace()), "0,".repeat(1 << 20));
    for (line, cause) in [
        (request("a", &"[".repeat(1 << 20)), "512 levels"),
        (request("a", &format!("{{{}", r#""":0,"#.repeat(2 << 20))), "1048576 keys"),
        (request(&"a".repeat(1025), "{}"), "short string"),
        (request("session/load", &json!({ "sessionId": "s".repeat(1025) }).to_string()), "sessionId"),
        (request("session/new", &servers), "mcpServers"),
    ] {
        client.wire.send_line(line);
        let answer = client.wire.receive();
        assert!(answer["error"].to_string().contains(cause), "{cause}: {answer}");
    }
    let (mut input, mebibyte) = (client.wire.take_output().unwrap(), vec![b'['; 1 << 20]);
    (0..500).for_each(|_| input.write_all(&mebibyte).unwrap());
    assert!(client.wire.receive()["error"].to_string().contains("64 MiB"));
    drop(input);
    assert_eq!(client.wait(), Some(0));
}
