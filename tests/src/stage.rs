//! A confined agent that says whatever the test tells it to.

use std::{fs::File, path::Path, process::Command};

use nix::{sys::stat::Mode, unistd::mkfifo};
use serde_json::{Value, json};

use crate::{
    acp::{Client, Wire},
    world::World,
};

/// The agent. It copies its input to the FIFO `heard` and the FIFO `to-say` to its output, and
/// exits only when the test stops writing.
const RELAY_AGENT: &str = r#"#!/bin/sh
[ -z "$SENTINELS" ] || touch "$SENTINELS/ready"
exec 3<&0
cat <&3 > heard &
cat to-say
exit 7
"#;

/// A running launcher, with the test playing both its client and its agent.
pub struct Stage {
    pub client: Client,
    pub agent: Wire,
    pub world: World,
}

/// `launcher run PACK`.
pub fn launcher(world: &World, pack: &str) -> Command {
    let mut launcher = world.launcher();
    launcher.args(["run", pack]);
    launcher
}

fn create_fifo(path: &Path) -> File {
    mkfifo(path, Mode::S_IRWXU).unwrap();
    // A FIFO that is opened for both reading and writing does not wait for its other end.
    File::options().read(true).write(true).open(path).unwrap()
}

impl Stage {
    pub fn new(profile: Value) -> Self {
        Self::start(World::new(), profile, launcher)
    }

    /// `launcher` makes the command that runs a pack.
    pub fn start(world: World, profile: Value, launcher: impl Fn(&World, &str) -> Command) -> Self {
        let heard = create_fifo(&world.path("workspace/heard"));
        let to_say = create_fifo(&world.path("workspace/to-say"));
        let pack = world.install_script(RELAY_AGENT, profile);
        let client = Client::start(&mut launcher(&world, &pack));
        let mut stage = Self {
            client,
            agent: Wire::new(heard, to_say),
            world,
        };
        stage.assert_quiet();
        stage
    }

    /// Starts a stage and opens the session `s`.
    pub fn with_session(profile: Value) -> Self {
        let mut stage = Self::new(profile);
        stage.open("s");
        stage
    }

    /// Opens a session, for which the agent chooses the id `session`.
    pub fn open(&mut self, session: &str) {
        let params = json!({ "cwd": self.world.workspace(), "mcpServers": [] });
        let (_, response) = self.exchange(
            "session/new",
            params,
            json!({ "result": { "sessionId": session } }),
        );
        assert_eq!(response["result"]["sessionId"], session);
    }

    /// Sends a request from the client, and `answer` from the agent.
    ///
    /// Returns the params that reached the agent, and the response that reached the client.
    pub fn exchange(&mut self, method: &str, params: Value, mut answer: Value) -> (Value, Value) {
        self.client
            .wire
            .send(json!({ "id": "exchange", "method": method, "params": params }));
        let request = self.agent.receive();
        answer["id"] = request["id"].clone();
        self.agent.send(answer);
        (request["params"].clone(), self.client.wire.receive())
    }

    /// Sends a request that must not reach the agent, and returns the gate's own error.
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

/// The notification in which an agent says `text`.
pub fn update(session: &str, text: &str) -> Value {
    json!({
        "jsonrpc": "2.0",
        "method": "session/update",
        "params": {
            "sessionId": session,
            "update": {
                "sessionUpdate": "agent_message_chunk",
                "content": { "type": "text", "text": text },
            },
        },
    })
}

/// The params of an empty prompt.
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
