//! Launches real Pi against a mock model.

use std::{path::Path, process::Command};

use acpack_tests::{
    World,
    acp::Client,
    mock::{Api, Model, Reply, Request, Step, chat_completions::ChatCompletions},
    own_network,
    world::real_store,
};
use serde_json::{Value, json};

pub const KEY: &str = "sk-or-v1-the-real-key";

/// Runs `test` in a network of its own, with the store that holds Pi.
pub fn with_pi(test: impl FnOnce(&Path)) {
    let store = real_store("pi");
    own_network(|| test(&store));
}

/// Chat completions in which this function changes the reply for each step, given its number.
pub struct Altered(pub fn(Reply, usize) -> Reply);

impl Api for Altered {
    fn aside(&self, request: &Request) -> Option<Reply> {
        ChatCompletions.aside(request)
    }

    fn render(&self, request: &Request, step: &Step, number: usize) -> Reply {
        self.0(ChatCompletions.render(request, step, number), number)
    }

    fn tool_results(&self, request: &Request) -> Vec<String> {
        ChatCompletions.tool_results(request)
    }
}

/// `reply`, with this report of its tokens.
pub fn with_usage(mut reply: Reply, usage: Value) -> Reply {
    let usual = json!({ "prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2 });
    reply.body = reply.body.replace(&usual.to_string(), &usage.to_string());
    reply
}

/// Who serves the model.
pub struct Vendor {
    pub api: &'static dyn Api,
    pub host: &'static str,
    /// The variable that holds the key.
    pub variable: &'static str,
}

impl Vendor {
    pub const fn open_router(api: &'static dyn Api) -> Self {
        Self {
            api,
            host: "openrouter.ai",
            variable: "OPENROUTER_API_KEY",
        }
    }
}

pub struct Rig<'a> {
    pub world: World,
    pub model: Model,
    vendor: Vendor,
    store: &'a Path,
    mode: &'a str,
}

impl<'a> Rig<'a> {
    pub fn new(store: &'a Path, mode: &'a str, script: impl IntoIterator<Item = Step>) -> Self {
        Self::with_vendor(store, mode, Vendor::open_router(&ChatCompletions), script)
    }

    pub fn with_vendor(
        store: &'a Path,
        mode: &'a str,
        vendor: Vendor,
        script: impl IntoIterator<Item = Step>,
    ) -> Self {
        Self {
            world: World::new(),
            model: Model::start(vendor.api, script),
            vendor,
            store,
            mode,
        }
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = self.world.command(program);
        command
            .env("ACPACK_STORE", self.store)
            .env(self.vendor.variable, KEY);
        command
    }

    /// The launcher's path and arguments.
    pub fn launch(&self, options: &[&str]) -> Vec<String> {
        let launcher = self.world.launcher();
        let endpoint = self.model.endpoint(self.vendor.host);
        let words = [
            launcher.get_program().to_str().unwrap(),
            "run",
            "pi",
            "--isolation",
            self.mode,
            "--bind",
            self.vendor.variable,
            &endpoint,
        ];
        words
            .iter()
            .chain(options)
            .map(|word| word.to_string())
            .collect()
    }

    /// A client that has sent nothing yet.
    pub fn start(&self, options: &[&str]) -> Client {
        let words = self.launch(options);
        Client::start(self.command(&words[0]).args(&words[1..]))
    }

    /// A client that has finished the handshake, and denies what has "denied" in its title.
    pub fn client(&self, options: &[&str]) -> Client {
        let mut client = self.start(options);
        client.allows = |call| !call["title"].as_str().unwrap().contains("denied");
        client.initialize();
        client
    }

    /// Such a client that has also loaded `session`.
    pub fn load(&self, options: &[&str], session: &str) -> Client {
        let mut client = self.client(options);
        let params =
            json!({ "sessionId": session, "cwd": self.world.workspace(), "mcpServers": [] });
        client.result("session/load", params);
        client
    }

    pub fn exists(&self, file: &str) -> bool {
        self.world.workspace().join(file).exists()
    }
}

pub fn write(path: &str, content: &str) -> Step {
    Step::call("write", json!({ "path": path, "content": content }))
}

pub fn bash(command: &str) -> Step {
    Step::call("bash", json!({ "command": command }))
}

pub fn shout(text: &str) -> Step {
    Step::call("mcp__tools__shout", json!({ "text": text }))
}
