//! Launches a real agent against a mock of its vendor's API.

use std::{path::Path, process::Command};

use acpack_tests::{
    World,
    acp::Client,
    mock::{Api, Model, Step},
};
use serde_json::Value;

/// A model's vendor, as one agent reaches it.
pub struct Vendor {
    pub api: &'static dyn Api,
    pub host: &'static str,
    pub header: &'static str,
    pub key: &'static str,
}

pub struct Agent {
    pub provider: &'static str,
    pub credential: &'static str,
    pub vendor: Vendor,
    /// The call of its tool that runs a command.
    pub shell: fn(&str) -> Step,
    /// The call of its tool that creates a file with the line `hello`, from the file's absolute
    /// path.
    pub create: fn(&str) -> Step,
    /// The authentication method that a client may choose unasked, if the agent offers one.
    pub auth_method: Option<&'static str>,
    /// Whether it asks the client before it runs a command.
    pub asks_permission: bool,
    /// The file in which a project instructs it.
    pub instructions: &'static str,
    /// Files of a workspace that would create a file `planted-*`, or take the agent off its
    /// profile, if it loaded them.
    pub planted: &'static [(&'static str, &'static str)],
}

pub struct Rig<'a> {
    pub world: World,
    pub model: Model,
    /// The highest Landlock ABI that the launcher may use.
    pub abi: &'static str,
    agent: &'a Agent,
    store: &'a Path,
}

impl<'a> Rig<'a> {
    pub fn new(agent: &'a Agent, store: &'a Path, script: impl IntoIterator<Item = Step>) -> Self {
        Self::within(World::new(), agent, store, script)
    }

    pub fn within(
        world: World,
        agent: &'a Agent,
        store: &'a Path,
        script: impl IntoIterator<Item = Step>,
    ) -> Self {
        Self {
            world,
            model: Model::start(agent.vendor.api, script),
            abi: "99",
            agent,
            store,
        }
    }

    pub fn with_key(&self, mut command: Command) -> Command {
        command
            .env("ACPACK_STORE", self.store)
            .env(self.agent.credential, self.agent.vendor.key);
        command
    }

    pub fn launcher(&self, mode: &str) -> Command {
        let mut launcher = self.with_key(self.world.launcher_with("3>../events"));
        launcher.args([
            "run",
            self.agent.provider,
            "--bind",
            self.agent.credential,
            "--isolation",
            mode,
        ]);
        launcher.args([
            "--events-fd=3",
            "--session=kept",
            &self.model.endpoint(self.agent.vendor.host),
        ]);
        launcher.env("ACPACK_LANDLOCK_ABI", self.abi);
        launcher
    }

    /// A client that has finished the handshake.
    pub fn client(&self, mode: &str) -> Client {
        let mut client = Client::start(&mut self.launcher(mode));
        client.initialize();
        client
    }

    /// Runs a turn and ends the launch. The agent must ask for no other host, and for nothing that
    /// the gate refuses.
    pub fn finish(&self, client: &mut Client, session: &str) {
        let said = client.prompt(session, "Go.");
        assert!(said.ends_with("Done."), "{said}");
        client.end();
        let mut events = self.world.events();
        events.retain(|event| event["event"] != "request");
        // Codex tries to watch /etc, and does without.
        if self.agent.provider == "codex" {
            events.retain(|event| event["subject"] != "/etc");
        }
        let kinds: Vec<_> = events.iter().map(|event| &event["event"]).collect();
        assert_eq!(kinds, ["receipt", "exit"], "{events:?}");
    }

    /// A whole launch as an editor makes it, with no `authenticate`.
    pub fn turn(&self, mode: &str, mcp_servers: &[Value]) -> Client {
        let mut client = self.client(mode);
        let session = client.new_session(&self.world.workspace(), mcp_servers);
        self.finish(&mut client, &session);
        client
    }
}
