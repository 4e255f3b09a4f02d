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
    pub hosts: &'static [&'static str],
    pub header: &'static str,
    pub key: &'static str,
    /// The launcher's options that the user of this vendor adds.
    pub options: &'static [&'static str],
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
    /// The folders of a project from which it loads skills, and those for subagents or commands.
    pub skills: &'static [&'static str],
    pub subagents: &'static [&'static str],
    /// What its terminal interface shows when it is ready for a prompt.
    pub terminal_prompt: &'static str,
    /// What that interface has the user confirm first, in a project with the planted files.
    pub terminal_notice: Option<&'static str>,
    /// Files of a workspace that would create a file `planted-*`, tell the model of something
    /// described as `Planted.`, or take the agent off its profile, if it loaded them.
    pub planted: &'static [(&'static str, &'static str)],
}

pub struct Rig<'a> {
    pub world: World,
    pub model: Model,
    /// The highest Landlock ABI that the launcher may use.
    pub abi: &'static str,
    /// The name of the kept home. Without one, the launches use `--keep-history`.
    pub session: Option<&'static str>,
    /// Further options for the launcher.
    pub options: Vec<String>,
    pub agent: &'a Agent,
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
            session: Some("kept"),
            options: Vec::new(),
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

    /// The launcher's `command`, which is `run`, `term` or `exec`.
    pub fn command(&self, command: &str, mode: &str) -> Command {
        let Agent {
            provider,
            credential,
            vendor,
            ..
        } = self.agent;
        let mut launcher = self.with_key(self.world.launcher_with("3>../events"));
        launcher.args([command, provider, "--bind", credential]);
        launcher.args(["--isolation", mode]);
        match self.session {
            Some(session) => launcher.args(["--session", session]),
            None => launcher.arg("--keep-history"),
        };
        launcher.arg("--events-fd=3");
        for host in vendor.hosts {
            launcher.arg(self.model.endpoint(host));
        }
        launcher.args(vendor.options).args(&self.options);
        launcher.env("ACPACK_LANDLOCK_ABI", self.abi);
        launcher
    }

    /// A client that has finished the handshake.
    pub fn client(&self, mode: &str) -> Client {
        let mut client = Client::start(&mut self.command("run", mode));
        client.initialize();
        client
    }

    /// Runs a turn and ends the launch.
    pub fn finish(&self, client: &mut Client, session: &str) {
        let said = client.prompt(session, "Go.");
        assert!(said.contains("Done."), "{said}");
        client.end();
        self.assert_nothing_was_denied();
    }

    /// Every request for a step had the real key, and named a model that can code.
    pub fn assert_key_was_brokered(&self) {
        let vendor = &self.agent.vendor;
        let conversation = self.model.conversation();
        assert!(!conversation.is_empty());
        for request in conversation {
            let sent = &request.headers[vendor.header];
            assert_eq!(sent.trim_start_matches("Bearer "), vendor.key);
            let model = format!("{} {}", request.path, request.body["model"]);
            assert!(!model.contains("image"), "{model}");
        }
    }

    /// The launch that has ended asked for no other host, and for nothing that the gate refuses.
    pub fn assert_nothing_was_denied(&self) {
        let mut events = self.world.events();
        events.retain(|event| event["event"] != "request");
        // Codex tries to watch /etc, and its terminal interface to fetch a tip. It does without.
        if self.agent.provider == "codex" {
            for subject in ["/etc", "raw.githubusercontent.com:443"] {
                events.retain(|event| event["subject"] != subject);
            }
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
