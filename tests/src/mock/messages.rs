//! Anthropic's messages, streamed.

use serde_json::{Value, json};

use super::{
    Api, Reply, Request, Step,
    model::{items, text},
};

pub struct Messages;

/// How a step is streamed as one content block.
struct Block {
    /// The block while it is still empty.
    start: Value,
    /// The one delta that fills it.
    delta: Value,
    stop_reason: &'static str,
}

impl Block {
    fn new(step: &Step, number: usize) -> Self {
        match step {
            Step::Say(text) => Self {
                start: json!({ "type": "text", "text": "" }),
                delta: json!({ "type": "text_delta", "text": text }),
                stop_reason: "end_turn",
            },
            Step::Call { tool, arguments } => Self {
                start: json!({
                    "type": "tool_use",
                    "id": format!("toolu_{number}"),
                    "name": tool,
                    "input": {},
                }),
                delta: json!({ "type": "input_json_delta", "partial_json": arguments.to_string() }),
                stop_reason: "tool_use",
            },
        }
    }
}

impl Api for Messages {
    fn aside(&self, request: &Request) -> Option<Reply> {
        let offers_tools = items(&request.body["tools"]).next().is_some();
        // Microsoft Foundry serves the same paths beneath this one.
        let path = request.path.trim_start_matches("/anthropic");
        match path.split('?').next() {
            Some("/v1/messages") if offers_tools => None,
            Some("/v1/messages") => Some(self.render(request, &Step::say("A title"), 0)),
            Some("/v1/messages/count_tokens") => Some(Reply::json(&json!({ "input_tokens": 1 }))),
            _ => Some(Reply::empty(404)),
        }
    }

    fn render(&self, request: &Request, step: &Step, number: usize) -> Reply {
        let block = Block::new(step, number);
        let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
        let message = json!({
            "id": format!("msg_{number}"),
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": [],
            "stop_reason": null,
            "stop_sequence": null,
            "usage": usage,
        });
        let stop = json!({ "stop_reason": block.stop_reason, "stop_sequence": null });
        Reply::typed_events([
            json!({ "type": "message_start", "message": message }),
            json!({ "type": "content_block_start", "index": 0, "content_block": block.start }),
            json!({ "type": "content_block_delta", "index": 0, "delta": block.delta }),
            json!({ "type": "content_block_stop", "index": 0 }),
            json!({ "type": "message_delta", "delta": stop, "usage": usage }),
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
