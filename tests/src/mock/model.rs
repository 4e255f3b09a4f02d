//! A model that follows a script.

use std::{collections::VecDeque, sync::Mutex};

use serde_json::Value;

use super::{
    server::Request,
    service::{Reply, Service},
};

/// One reply of the model.
#[derive(Debug, Clone)]
pub enum Step {
    Say(String),
    Call { tool: String, arguments: Value },
}

impl Step {
    pub fn say(text: &str) -> Self {
        Self::Say(text.into())
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::Call {
            tool: tool.into(),
            arguments,
        }
    }
}

/// A vendor's wire format.
pub trait Api: Sync {
    /// Answers a request that is not a step of the conversation, such as one for a title or for a
    /// list of models. Returns `None` for a step.
    fn aside(&self, request: &Request) -> Option<Reply>;

    /// Writes `step` in this format. `number` is its place in the script, from which ids are made.
    fn render(&self, request: &Request, step: &Step, number: usize) -> Reply;

    /// The results of the agent's tools that this request reports to the model.
    fn tool_results(&self, request: &Request) -> Vec<String>;
}

pub struct Model {
    pub service: Service,
    api: &'static dyn Api,
}

impl Model {
    /// Starts a model that answers with each step of `script` in turn, and then with status 400.
    pub fn start(api: &'static dyn Api, script: impl IntoIterator<Item = Step>) -> Self {
        let steps: VecDeque<_> = script.into_iter().enumerate().collect();
        let steps = Mutex::new(steps);
        let service = Service::start(move |request| {
            if let Some(reply) = api.aside(request) {
                return reply;
            }
            match steps.lock().unwrap().pop_front() {
                Some((number, step)) => api.render(request, &step, number),
                None => Reply::empty(400),
            }
        });
        Self { service, api }
    }

    /// The launcher's option that sends `host` here.
    pub fn endpoint(&self, host: &str) -> String {
        format!("--endpoint={host}={}", self.service.url())
    }

    /// The requests that asked for a step.
    pub fn conversation(&self) -> Vec<Request> {
        self.service
            .requests()
            .into_iter()
            .filter(|request| self.api.aside(request).is_none())
            .collect()
    }

    /// All tool results so far, in order.
    pub fn tool_results(&self) -> Vec<String> {
        // Each request repeats the whole conversation, so the last one holds every result.
        match self.conversation().last() {
            Some(request) => self.api.tool_results(request),
            None => Vec::new(),
        }
    }
}

/// The items of a list, which may be absent.
pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A string as it is, and anything else as JSON.
pub(super) fn text(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
