//! A confined agent that says whatever the test tells it to.

use std::{fs::File, process::Command};

use nix::{sys::stat::Mode, unistd::mkfifo};
use serde_json::{Value, json};

use crate::{
    World,
    acp::{Client, Wire},
};

/// It relays two FIFOs, and exits only when the test stops writing.
const PUPPET: &str = r#"#!/bin/sh
[ -z "$SENTINELS" ] || touch "$SENTINELS/ready"
exec 3<&0
cat <&3 > heard &
cat to-say
exit 7
"#;

pub struct Stage {
    pub client: Client,
    pub agent: Wire,
    pub world: World,
}

pub fn launcher(world: &World, pack: &str) -> Command {
    let mut launcher = world.launcher();
    launcher.args(["run", pack]);
    launcher
}

impl Stage {
    pub fn new(profile: Value) -> Self {
        Self::start(World::new(), profile, launcher)
    }

    /// `launcher` makes the command that runs a pack.
    pub fn start(world: World, profile: Value, launcher: impl Fn(&World, &str) -> Command) -> Self {
        let [heard, to_say] = ["workspace/heard", "workspace/to-say"].map(|name| world.path(name));
        // Opened both ways, a FIFO does not wait for its other end.
        let [heard, to_say] = [heard, to_say].map(|path| {
            mkfifo(&path, Mode::S_IRWXU).unwrap();
            File::options().read(true).write(true).open(path).unwrap()
        });
        let client = Client::start(&mut launcher(
            &world,
            &world.install_script(PUPPET, profile),
        ));
        let mut stage = Self {
            client,
            agent: Wire::new(heard, to_say),
            world,
        };
        stage.assert_quiet();
        stage
    }

    /// With the session `s` open.
    pub fn with_session(profile: Value) -> Self {
        let mut stage = Self::new(profile);
        stage.open("s");
        stage
    }

    pub fn open(&mut self, session: &str) {
        let params = json!({ "cwd": self.world.workspace(), "mcpServers": [] });
        let (_, response) = self.exchange(
            "session/new",
            params,
            json!({ "result": { "sessionId": session } }),
        );
        assert_eq!(response["result"]["sessionId"], session);
    }

    /// Gives the params that the agent got, and the response that the client got for the agent's `answer`.
    pub fn exchange(&mut self, method: &str, params: Value, mut answer: Value) -> (Value, Value) {
        self.client
            .wire
            .send(json!({ "id": "exchange", "method": method, "params": params }));
        let request = self.agent.receive();
        answer["id"] = request["id"].clone();
        self.agent.send(answer);
        (request["params"].clone(), self.client.wire.receive())
    }

    /// The error with which the gate itself answers the client.
    #[track_caller]
    pub fn refused(&mut self, method: &str, params: Value) -> Value {
        let error = self.client.call(method, params)["error"].clone();
        self.assert_quiet();
        error
    }

    /// Shows that nothing more has reached either side, and that the connection still works.
    #[track_caller]
    pub fn assert_quiet(&mut self) {
        self.client
            .wire
            .send(json!({ "id": "ping", "method": "_ping" }));
        assert_eq!(self.agent.receive()["method"], "_ping");
        self.agent.send(json!({ "id": "ping", "result": "pong" }));
        assert_eq!(self.client.wire.receive()["result"], "pong");
    }
}

pub fn update(session: &str, text: &str) -> Value {
    let update = json!({ "sessionUpdate": "agent_message_chunk", "content": { "type": "text", "text": text } });
    json!({ "jsonrpc": "2.0", "method": "session/update", "params": { "sessionId": session, "update": update } })
}

pub fn prompt(session: &str) -> Value {
    json!({ "sessionId": session, "prompt": [] })
}

#[track_caller]
pub fn assert_error(response: &Value, id: Value, code: i32) {
    assert!(
        response["id"] == id && response["error"]["code"] == code,
        "expected {code} for {id}: {response}"
    );
}
