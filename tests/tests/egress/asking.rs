//! `--ask`: the test plays the client, and tells a confined agent what to fetch and what to say.

use std::{fs::File, io::Write, path::Path, process::Command, time::Duration};

use acpack_tests::{
    Run,
    acp::{Client, Wire},
    eventually,
};
use nix::{sys::stat::Mode, unistd::mkfifo};
use serde_json::{Value, json};

use crate::internet::{ADDRESS, Internet, with_internet};

/// The agent opens a session, and records all that it hears. It runs each line of the FIFO `jobs` in the background.
const AGENT: &str = r#"#!/bin/sh
exec 3<&0 4>results
read -r request
echo '{"jsonrpc":"2.0","id":1,"result":{"sessionId":"s"}}'
cat <&3 >heard &
fetch() { echo "$(curl -sS -m 150 "$@" 2>&1)" >&4; }
while read -r job; do eval "$job" & done <jobs
"#;

struct Launch<'a> {
    net: &'a Internet,
    client: Client,
    jobs: File,
    results: Wire,
}

fn fifo(path: &Path) -> File {
    let _ = std::fs::remove_file(path);
    mkfifo(path, Mode::S_IRWXU).unwrap();
    File::options().read(true).write(true).open(path).unwrap()
}

impl<'a> Launch<'a> {
    fn start(net: &'a Internet, options: &[&str]) -> Self {
        let jobs = fifo(&net.world.path("workspace/jobs"));
        let results = fifo(&net.world.path("workspace/results"));
        let pack = net.world.install_script(AGENT, json!({}));
        let mut launcher = net.world.launcher_with("3>../events");
        launcher
            .args(["run", &pack, "--isolation", net.mode, "--events-fd", "3"])
            .args(options)
            .env("SSL_CERT_FILE", net.world.path("authority.pem"));
        let mut client = Client::start(&mut launcher);
        client.new_session(&net.world.workspace(), &[]);
        Self {
            net,
            client,
            jobs,
            results: Wire::new(results, std::io::sink()),
        }
    }

    fn run(&mut self, job: &str) {
        writeln!(self.jobs, "{job}").unwrap();
    }

    fn result(&mut self) -> String {
        self.results.next_line().unwrap()
    }

    /// The next permission request. The updates before it are kept in `heard`.
    fn question(&mut self) -> Value {
        loop {
            let message = self.client.wire.receive();
            if message["method"] == "session/request_permission" {
                return message;
            }
            self.client.heard.push(message);
        }
    }

    fn choose(&mut self, question: &Value, kind: &str) {
        let options = question["params"]["options"].as_array().unwrap();
        let option = options.iter().find(|option| option["kind"] == kind);
        let outcome = json!({ "outcome": "selected", "optionId": option.unwrap()["optionId"] });
        let answer = json!({ "id": question["id"], "result": { "outcome": outcome } });
        self.client.wire.send(answer);
    }

    /// Fetches `url`, answers the question about `host` with an option of this kind, and gives what curl printed.
    #[track_caller]
    fn fetch_asked(&mut self, url: &str, host: &str, kind: &str) -> String {
        self.run(&format!("fetch {url}"));
        let question = self.question();
        assert_eq!(question["params"]["toolCall"]["rawInput"]["host"], host);
        self.choose(&question, kind);
        self.result()
    }

    /// A fetch that raised a question would wait for its answer, so this shows that there is none.
    fn fetch_unasked(&mut self, url: &str) -> String {
        self.run(&format!("fetch {url}"));
        self.result()
    }

    /// Sends a prompt, and gives all that the agent has heard up to it.
    fn prompt(&mut self, id: &str) -> String {
        let params = json!({ "sessionId": "s", "prompt": [] });
        let request = json!({ "id": id, "method": "session/prompt", "params": params });
        self.client.wire.send(request);
        let heard = || std::fs::read_to_string(self.net.world.path("workspace/heard"));
        eventually(Duration::from_secs(30), "the agent has the prompt", || {
            heard().is_ok_and(|heard| heard.contains(id))
        });
        heard().unwrap()
    }
}

#[test]
fn each_answer_takes_effect_and_none_reaches_the_agent() {
    with_internet(|net| {
        let mut launch = Launch::start(net, &["--ask"]);
        for url in ["https://closed.test/", "http://closed.test/"] {
            assert_eq!(
                launch.fetch_asked(url, "closed.test", "allow_once"),
                "hello"
            );
            assert_eq!(
                launch.fetch_asked(url, "closed.test", "allow_once"),
                "hello"
            );
        }
        let url = "https://open.test/";
        assert_eq!(
            launch.fetch_asked(url, "open.test", "allow_always"),
            "hello"
        );
        assert_eq!(launch.fetch_unasked(url), "hello");
        assert_eq!(net.arrivals().len(), 6);

        let denied = launch.fetch_asked("http://model.test/", "model.test", "reject_once");
        assert!(denied.contains("the client denied it; --allow-host model.test "));
        let again = launch.fetch_unasked("http://model.test/");
        assert!(again.contains("not asked about it again"), "{again}");
        net.assert_nothing_arrived();

        assert_eq!(launch.prompt("next").lines().count(), 1);
        let allowed = launch.fetch_asked("http://model.test/", "model.test", "allow_once");
        assert_eq!(allowed, "hello");

        launch.client.end();
        let line = r#"allow-host = ["open.test"]"#;
        assert!(launch.client.stderr().contains(&format!("{line}\n")));
        let events = net.world.events();
        assert_eq!(events[0]["ask"], true);
        let is_allowed = |event: &Value| {
            event["event"] == "host-allowed" && event["setting"] == line && event["once"] == false
        };
        assert!(events.iter().any(is_allowed), "{events:?}");
    });
}

#[test]
fn a_program_that_knows_no_proxy_waits_for_the_answer_too() {
    with_internet(|net| {
        let mut launch = Launch::start(net, &["--ask"]);
        let url = "--noproxy '*' https://closed.test/";
        let denied = launch.fetch_asked(url, "closed.test", "reject_once");
        assert!(denied.starts_with("curl: "), "{denied}");
        net.assert_nothing_arrived();
        launch.prompt("next");
        for kind in ["allow_once", "allow_always"] {
            assert_eq!(launch.fetch_asked(url, "closed.test", kind), "hello");
        }
        assert_eq!(launch.fetch_unasked(url), "hello");
    });
}

#[test]
fn there_is_no_question_about_an_alias_of_an_allowed_name() {
    with_internet(|net| {
        let options = [
            "--ask",
            "--allow-host=open.test",
            "--allow-host=open.test:8443",
        ];
        let mut launch = Launch::start(net, &options);
        for url in [
            "http://open.test/closed.test",
            "https://open.test/",
            "https://open.test:8443/",
            // With no name in the handshake, as in most protocols.
            &format!("--insecure https://{ADDRESS}:8443/"),
        ] {
            assert_eq!(
                launch.fetch_unasked(&format!("--noproxy '*' {url}")),
                "hello"
            );
        }
    });
}

#[test]
fn there_is_no_question_about_a_name_server() {
    let query = r"b'\0\30id\1\0\0\1\0\0\0\0\0\0\1a\4test\0\0\1\0\1'";
    with_internet(|net| {
        let mut launch = Launch::start(net, &["--ask"]);
        launch.run(&format!(
            "python3 -c \"import socket; s = socket.create_connection(('{ADDRESS}', 53)); s.send({query}); \
             print(socket.inet_ntoa(s.recv(512)[-4:]))\" >&4"
        ));
        assert_eq!(launch.result(), "198.18.0.1");
    });
}

#[test]
fn there_is_no_question_about_another_port_of_a_guarded_host() {
    with_internet(|net| {
        let mut launch = Launch::start(net, &["--ask", "--credential=TOKEN=closed.test"]);
        let denied = launch.fetch_unasked("https://closed.test:8443/");
        assert!(denied.contains("403"), "{denied}");
        net.assert_nothing_arrived();
        let url = "https://closed.test/";
        assert_eq!(
            launch.fetch_asked(url, "closed.test", "allow_once"),
            "hello"
        );
        net.origin.take();
    });
}

#[test]
fn whatever_is_not_consent_denies() {
    let selected = |id| json!({ "outcome": { "outcome": "selected", "optionId": id } });
    let answers = [
        json!({ "result": { "outcome": { "outcome": "cancelled", "optionId": "allow-once" } } }),
        json!({ "result": selected("yes") }),
        json!({ "result": null }),
        json!({ "error": selected("allow-once") }),
        json!({ "result": selected("allow-once"), "error": {} }),
    ];
    with_internet(|net| {
        let mut launch = Launch::start(net, &["--ask"]);
        for (number, mut answer) in answers.clone().into_iter().enumerate() {
            launch.run("fetch http://closed.test/");
            let question = launch.question();
            answer["id"] = question["id"].clone();
            launch.client.wire.send(answer);
            assert!(launch.result().contains("the client denied it"));
            // A second answer is too late.
            launch.choose(&question, "allow_always");
            let heard = launch.prompt(&format!("prompt-{number}"));
            assert_eq!(heard.lines().count(), number + 1, "{heard}");
        }
        net.assert_nothing_arrived();
    });
}

#[test]
fn the_agent_can_neither_answer_nor_flood() {
    with_internet(|net| {
        let mut launch = Launch::start(net, &["--ask"]);
        for _ in 0..5 {
            launch.run("fetch http://closed.test/");
        }
        let question = launch.question();
        // The agent could not know this id. Even with it, it can neither answer nor have the client's answer.
        let id = &question["id"];
        let outcome = json!({ "outcome": "selected", "optionId": "allow-for-launch" });
        let answer = json!({ "jsonrpc": "2.0", "id": id, "result": { "outcome": outcome } });
        launch.run(&format!("echo '{answer}'; echo '{question}'"));
        eventually(Duration::from_secs(30), "both are refused", || {
            launch.client.stderr().contains("reserved for the gate")
        });

        for number in 0..12 {
            launch.run(&format!("fetch http://h{number}.test/"));
        }
        for _ in 0..5 {
            assert!(launch.result().contains("no more hosts"));
        }
        launch.choose(&question, "reject_once");
        for _ in 0..5 {
            assert!(launch.result().starts_with("acpack: closed.test is not"));
        }
        launch.client.wire.take_output();
        let mut later_questions = 0;
        while let Some(line) = launch.client.wire.next_line() {
            later_questions += usize::from(line.contains("session/request_permission"));
        }
        assert_eq!(later_questions, 7);
        net.assert_nothing_arrived();
    });
}

#[test]
fn an_answer_opens_a_private_address_but_never_loopback() {
    with_internet(|net| {
        let mut add_address = Command::new("ip");
        add_address.args(["address", "replace", "10.1.2.3", "dev", "lo"]);
        add_address.run().ok();
        let names = "10.1.2.3 private.test\n127.0.0.1 local.test\n";
        net.world.write("hosts", net.world.read("hosts") + names);
        let listener = std::net::TcpListener::bind("0.0.0.0:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        net.origin.listen(listener, None);

        let mut launch = Launch::start(net, &["--ask"]);
        for host in ["127.0.0.1", "localhost", "a.localhost"] {
            let denied = launch.fetch_unasked(&format!("--noproxy '' http://{host}:{port}/"));
            assert!(denied.starts_with("acpack: "), "{denied}");
        }
        let url = format!("http://local.test:{port}/");
        let denied = launch.fetch_asked(&url, "local.test", "allow_always");
        assert!(denied.contains("loopback"), "{denied}");
        net.assert_nothing_arrived();
        let url = format!("http://private.test:{port}/");
        for kind in ["allow_once", "allow_always"] {
            assert_eq!(launch.fetch_asked(&url, "private.test", kind), "hello");
        }
    });
}

#[test]
fn asking_is_off_by_default_and_needs_a_client() {
    with_internet(|net| {
        let denied = Launch::start(net, &[]).fetch_unasked("http://closed.test/");
        assert!(
            denied.contains("not an allowed host; --allow-host"),
            "{denied}"
        );
        let mut exec = net.confined(&["--ask"], "true");
        exec.run().refused("grant-refused");

        let pack = net.world.install_script(AGENT, json!({}));
        let explain = |format: &[&str]| {
            let mut launcher = net.world.launcher();
            launcher.args(["run", &pack, "--ask", "--explain"]);
            launcher.args(format).run()
        };
        assert!(explain(&[]).ok().contains("that the client allows (--ask)"));
        assert_eq!(
            explain(&["--json"]).json()["policy"]["network"]["ask"],
            true
        );
    });
}

#[test]
#[ignore = "waits for two minutes; run by .ci/run"]
fn silence_denies_and_withdraws_the_question() {
    with_internet(|net| {
        // The wait is the gate's, which is the same in each mode.
        if net.mode != "landlock" {
            return;
        }
        let mut launch = Launch::start(net, &["--ask"]);
        launch.run("fetch http://closed.test/");
        let question = launch.question();
        std::thread::sleep(Duration::from_secs(100));
        assert!(launch.result().contains("the client did not answer"));
        let withdrawal = launch.client.wire.receive();
        assert_eq!(withdrawal["method"], "$/cancel_request");
        assert_eq!(withdrawal["params"]["requestId"], question["id"]);
        let update = launch.client.wire.receive();
        assert_eq!(update["params"]["update"]["status"], "failed");

        launch.choose(&question, "allow_always");
        assert_eq!(launch.prompt("next").lines().count(), 1);
        launch.fetch_asked("http://closed.test/", "closed.test", "reject_once");
        net.assert_nothing_arrived();
    });
}
