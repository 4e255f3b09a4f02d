//! A model that follows a script.

use std::{collections::VecDeque, sync::Mutex};

use serde_json::Value;

use super::{Reply, Request, Service};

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
    /// Answers a request that is no step of the conversation, such as one for a title or a list of models.
    fn aside(&self, request: &Request) -> Option<Reply>;

    /// `number` counts the steps, to make ids from.
    fn render(&self, request: &Request, step: &Step, number: usize) -> Reply;

    /// What the agent's tools have given, as this request tells the model.
    fn tool_results(&self, request: &Request) -> Vec<String>;
}

pub struct Model {
    pub service: Service,
    api: &'static dyn Api,
}

impl Model {
    /// Past the end of the script it answers 400.
    pub fn start(api: &'static dyn Api, script: impl IntoIterator<Item = Step>) -> Self {
        let script = Mutex::new(script.into_iter().enumerate().collect::<VecDeque<_>>());
        let service = Service::start(move |request| {
            api.aside(request)
                .unwrap_or_else(|| match script.lock().unwrap().pop_front() {
                    Some((number, step)) => api.render(request, &step, number),
                    None => Reply::empty(400),
                })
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
        self.conversation()
            .last()
            .map(|request| self.api.tool_results(request))
            .unwrap_or_default()
    }
}

/// The items of a list, which may be absent.
pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A string as it is, and anything else as JSON.
pub(super) fn text(content: &Value) -> String {
    content
        .as_str()
        .map_or_else(|| content.to_string(), String::from)
}
