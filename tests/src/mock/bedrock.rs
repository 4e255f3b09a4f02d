//! Anthropic's messages on Amazon Bedrock. There is no stream, so a client falls back on whole
//! answers.

use serde_json::json;

use super::{Api, Reply, Request, Step, messages::Messages};

pub struct Bedrock;

impl Api for Bedrock {
    fn aside(&self, request: &Request) -> Option<Reply> {
        if !request.path.ends_with("/invoke") {
            return Some(Reply::empty(404));
        }
        // Claude tries out each model with a request that offers no tools.
        if request.body["tools"].is_null() {
            return Some(self.render(request, &Step::say("A title"), 0));
        }
        None
    }

    fn render(&self, _: &Request, step: &Step, number: usize) -> Reply {
        let (block, stop_reason) = match step {
            Step::Say(text) => (json!({ "type": "text", "text": text }), "end_turn"),
            Step::Call { tool, arguments } => {
                let id = format!("toolu_{number}");
                let call =
                    json!({ "type": "tool_use", "id": id, "name": tool, "input": arguments });
                (call, "tool_use")
            }
        };
        Reply::json(&json!({
            "id": format!("msg_{number}"),
            "type": "message",
            "role": "assistant",
            "model": "claude",
            "content": [block],
            "stop_reason": stop_reason,
            "usage": { "input_tokens": 1, "output_tokens": 1 },
        }))
    }

    fn tool_results(&self, request: &Request) -> Vec<String> {
        Messages.tool_results(request)
    }
}
