//! A client with one session, which a test drives one message at a time.

use acpack_tests::acp::Client;
use serde_json::{Value, json};

use crate::rig::Rig;

pub const PERMISSION: &str = "session/request_permission";

pub struct Editor {
    pub client: Client,
    pub session: String,
    /// The result of `initialize`.
    pub agent: Value,
    /// The result of `session/new`.
    pub opened: Value,
    prompts: usize,
}

impl Editor {
    pub fn open(rig: &Rig, options: &[&str], capabilities: Value) -> Self {
        let mut client = rig.start(options);
        let offer = json!({ "protocolVersion": 1, "clientCapabilities": capabilities });
        let agent = client.result("initialize", offer);
        let params = json!({ "cwd": rig.world.workspace(), "mcpServers": [] });
        let opened = client.result("session/new", params);
        Self {
            client,
            session: opened["sessionId"].as_str().unwrap().to_owned(),
            agent,
            opened,
            prompts: 0,
        }
    }

    /// Sends a request about the session, and returns its whole response.
    pub fn call(&mut self, method: &str, mut params: Value) -> Value {
        params["sessionId"] = json!(self.session);
        self.client.call(method, params)
    }

    /// Sends a prompt without waiting for it, and returns the request's id.
    pub fn start_prompt(&mut self, text: &str) -> String {
        self.prompts += 1;
        let id = format!("prompt {}", self.prompts);
        let params =
            json!({ "sessionId": self.session, "prompt": [{ "type": "text", "text": text }] });
        self.client
            .wire
            .send(json!({ "id": id, "method": "session/prompt", "params": params }));
        id
    }

    /// Runs a turn in which every permission is given once, and returns its whole response.
    pub fn prompt(&mut self, text: &str) -> Value {
        let prompt = json!([{ "type": "text", "text": text }]);
        self.call("session/prompt", json!({ "prompt": prompt }))
    }

    pub fn cancel(&mut self) {
        let params = json!({ "sessionId": self.session });
        self.client
            .wire
            .send(json!({ "method": "session/cancel", "params": params }));
    }

    /// Waits for the agent's next request, which must be one of `method`.
    #[track_caller]
    pub fn request(&mut self, method: &str) -> Value {
        let request = self.next_with_id();
        assert_eq!(request["method"], method, "{request}");
        request
    }

    /// Waits for the response to the request `id`. The agent must ask nothing first.
    #[track_caller]
    pub fn response(&mut self, id: &str) -> Value {
        let response = self.next_with_id();
        assert_eq!(response["id"], id, "{response}");
        response
    }

    fn next_with_id(&mut self) -> Value {
        loop {
            let message = self.client.wire.receive();
            self.client.heard.push(message.clone());
            if message.get("id").is_some() {
                return message;
            }
        }
    }

    pub fn answer(&mut self, request: &Value, result: Value) {
        self.client
            .wire
            .send(json!({ "id": request["id"], "result": result }));
    }

    /// Answers a permission request with its option of this `kind`.
    pub fn select(&mut self, request: &Value, kind: &str) {
        let options = request["params"]["options"].as_array().unwrap();
        let option = options.iter().find(|option| option["kind"] == kind);
        let outcome = json!({ "outcome": "selected", "optionId": option.expect(kind)["optionId"] });
        self.answer(request, json!({ "outcome": outcome }));
    }

    /// The pieces of the assistant's text so far.
    pub fn said(&self) -> Vec<&str> {
        texts(&self.client.heard, "agent_message_chunk")
    }
}

/// The updates of this `kind` among `messages`.
pub fn updates<'a>(messages: &'a [Value], kind: &str) -> Vec<&'a Value> {
    messages
        .iter()
        .map(|message| &message["params"]["update"])
        .filter(|update| update["sessionUpdate"] == kind)
        .collect()
}

/// The text of each update of this `kind`.
pub fn texts<'a>(messages: &'a [Value], kind: &str) -> Vec<&'a str> {
    updates(messages, kind)
        .iter()
        .map(|update| update["content"]["text"].as_str().unwrap())
        .collect()
}

#[track_caller]
pub fn assert_error(response: &Value, code: i32, cause: &str) {
    let error = &response["error"];
    let message = error["message"].as_str().unwrap_or_default();
    assert!(
        error["code"] == code && message.contains(cause),
        "expected {code} with {cause:?}: {response}"
    );
}
