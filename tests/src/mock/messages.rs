//! Anthropic's messages, streamed.

use serde_json::json;

use super::{
    Api, Reply, Request, Step,
    model::{items, text},
};

pub struct Messages;

impl Api for Messages {
    fn aside(&self, request: &Request) -> Option<Reply> {
        match request.path.split('?').next() {
            Some("/v1/messages") if items(&request.body["tools"]).next().is_some() => None,
            Some("/v1/messages") => Some(self.render(request, &Step::say("A title"), 0)),
            Some("/v1/messages/count_tokens") => Some(Reply::json(&json!({ "input_tokens": 1 }))),
            _ => Some(Reply::empty(404)),
        }
    }

    fn render(&self, request: &Request, step: &Step, number: usize) -> Reply {
        let (block, delta, stop) = match step {
            Step::Say(text) => (
                json!({ "type": "text", "text": "" }),
                json!({ "type": "text_delta", "text": text }),
                "end_turn",
            ),
            Step::Call { tool, arguments } => (
                json!({ "type": "tool_use", "id": format!("toolu_{number}"), "name": tool, "input": {} }),
                json!({ "type": "input_json_delta", "partial_json": arguments.to_string() }),
                "tool_use",
            ),
        };
        let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
        let message = json!({
            "id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": request.body["model"],
            "content": [], "stop_reason": null, "stop_sequence": null, "usage": usage,
        });
        Reply::typed_events([
            json!({ "type": "message_start", "message": message }),
            json!({ "type": "content_block_start", "index": 0, "content_block": block }),
            json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
            json!({ "type": "content_block_stop", "index": 0 }),
            json!({ "type": "message_delta", "delta": { "stop_reason": stop, "stop_sequence": null }, "usage": usage }),
            json!({ "type": "message_stop" }),
        ])
    }

    fn tool_results(&self, request: &Request) -> Vec<String> {
        let blocks =
            items(&request.body["messages"]).flat_map(|message| items(&message["content"]));
        blocks
            .filter(|block| block["type"] == "tool_result")
            .map(|block| text(&block["content"]))
            .collect()
    }
}
