//! Further objects on `--credentials-fd`.

use std::{
    fs,
    io::Write,
    process::{Child, Stdio},
    time::Duration,
};

use acpack_tests::eventually;
use serde_json::{Value, json};

use crate::internet::{Internet, with_internet};

const TIMEOUT: Duration = Duration::from_secs(60);

fn token(number: usize) -> String {
    format!("ghs_value{number:04}f81c2d97be04a6")
}

/// A launch whose `--credentials-fd` the test holds. `TOKEN` is bound to `token(0)`.
struct Launch<'a> {
    net: &'a Internet,
    child: Child,
}

impl<'a> Launch<'a> {
    /// In `script`, `await NAME` waits until the test calls `signal(NAME)`.
    fn start(net: &'a Internet, script: &str) -> Self {
        net.world.write("events", "");
        let launcher = net.world.launcher_with("3>../events 4<&0 </dev/null");
        let options = [
            "--events-fd=3",
            "--credentials-fd=4",
            "--credential=TOKEN=closed.test",
        ];
        let script = format!(
            r#"await() {{ until [ -e "$1" ]; do sleep 0.02; done; rm "$1"; }}
            ask() {{ curl -H "Authorization: Bearer $TOKEN" "$@"; }}
            {script}"#
        );
        let mut launcher = net.add_launch(launcher, &options, &script);
        let child = launcher
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut launch = Self { net, child };
        launch.send(json!({ "TOKEN": token(0) }));
        launch
    }

    fn send(&mut self, text: impl ToString) {
        let pipe = self.child.stdin.as_mut().unwrap();
        pipe.write_all(text.to_string().as_bytes()).unwrap();
    }

    fn await_events(&self, kind: &str, count: usize) -> Vec<Value> {
        let events = || {
            let mut events = self.net.world.events();
            events.retain(|event| event["event"] == kind);
            events
        };
        eventually(TIMEOUT, kind, || events().len() >= count);
        events()
    }

    fn signal(&self, name: &str) {
        fs::write(self.net.world.workspace().join(name), "").unwrap();
    }

    fn output(self) -> String {
        let output = self.child.wait_with_output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap()
    }
}

#[test]
fn a_rejected_value_is_reported_and_replaced_and_both_stay_hidden() {
    // The host repeats the body, which stands in for a host that remembers the old value.
    let script = format!(
        "curl -o /dev/null https://closed.test/reflect
        ask https://closed.test/reflect
        await replaced
        ask -d ' {} {}' https://closed.test/duplex",
        token(0),
        token(1)
    );
    with_internet(|net| {
        let mut launch = Launch::start(net, &script);
        let receipt = &launch.await_events("receipt", 1)[0];
        assert_eq!(
            receipt["added_credentials"],
            json!({"TOKEN": ["closed.test"]})
        );
        launch.await_events("credential-rejected", 1);
        launch.send(format!("\r\n{{\r\n \"TOKEN\": \"{}\"\r\n}}\r\n", token(1)));
        let replaced = launch.await_events("credentials-replaced", 1);
        assert_eq!(replaced[0]["credentials"], json!(["TOKEN"]));
        let rejected = launch.await_events("credential-rejected", 1);
        assert_eq!(
            rejected,
            [
                json!({"event": "credential-rejected", "credential": "TOKEN", "host": "closed.test:443", "v": 1})
            ]
        );
        launch.signal("replaced");
        let stars = "*".repeat(token(0).len());
        assert_eq!(
            launch.output(),
            format!("bad key Bearer {stars}! {stars} {stars}")
        );
        assert_eq!(
            net.arrivals()[2],
            format!("closed.test/duplex {}", token(1))
        );
    });
}

#[test]
fn a_bad_object_changes_nothing_and_the_next_is_still_read() {
    let script =
        "await refused; ask https://closed.test/reflect; await replaced; ask https://closed.test/";
    with_internet(|net| {
        let mut launch = Launch::start(net, script);
        launch.send(format!("{}\n", token(1)));
        launch.send(format!(
            "{}\n",
            json!({ "TOKEN": token(1), "UNBOUND": token(1) })
        ));
        launch.send(format!("{}\n", json!({ "TOKEN": "" })));
        launch.send("{\"TOKEN\": \"cut short\n");
        launch.await_events("replacement-refused", 4);
        launch.signal("refused");
        launch.await_events("credential-rejected", 1);
        launch.send(json!({ "TOKEN": token(2) }));
        launch.await_events("credentials-replaced", 1);
        launch.signal("replaced");
        launch.output();
        assert_eq!(
            net.arrivals(),
            [
                format!("closed.test/reflect {}", token(0)),
                format!("closed.test/ {}", token(2))
            ]
        );
        assert!(!net.world.read("events").contains("ghs_"));
    });
}

#[test]
fn no_request_is_lost_and_no_value_shows_while_values_change() {
    with_internet(|net| {
        let mut launch = Launch::start(net, "ask 'https://closed.test/reflect?[1-100]'");
        let mut number = 0;
        while launch.child.try_wait().unwrap().is_none() {
            number += 1;
            let object = json!({ "TOKEN": token(number % 10_000) }).to_string();
            // The launcher may end at any moment, and the pipe with it.
            let _ = launch
                .child
                .stdin
                .as_mut()
                .unwrap()
                .write_all(object.as_bytes());
            std::thread::sleep(Duration::from_millis(1));
        }
        let answer = format!("bad key Bearer {}!", "*".repeat(token(0).len()));
        assert_eq!(launch.output(), answer.repeat(100));
        let seen = net.origin.take();
        assert_ne!(
            seen[0].header("authorization"),
            seen[99].header("authorization")
        );
    });
}
