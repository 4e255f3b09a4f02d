//! OpenAI's chat completions, streamed.

use serde_json::{Value, json};

use super::{
    Api, Reply, Request, Step,
    model::{items, text},
};

pub struct ChatCompletions;

impl Api for ChatCompletions {
    fn aside(&self, request: &Request) -> Option<Reply> {
        if !request.path.ends_with("/chat/completions") {
            return Some(Reply::empty(404));
        }
        // A request that offers no tools asks for the conversation's title.
        if request.body["tools"].is_null() {
            return Some(self.render(request, &Step::say("A title"), 0));
        }
        None
    }

    fn render(&self, request: &Request, step: &Step, number: usize) -> Reply {
        let delta = match step {
            Step::Say(text) => json!({ "role": "assistant", "content": text }),
            Step::Call { tool, arguments } => json!({
                "role": "assistant",
                "tool_calls": [{
                    "index": 0,
                    "id": format!("call_{number}"),
                    "type": "function",
                    "function": { "name": tool, "arguments": arguments.to_string() },
                }],
            }),
        };
        let finish_reason = match step {
            Step::Say(_) => "stop",
            Step::Call { .. } => "tool_calls",
        };
        let usage = json!({ "prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2 });
        let event = |delta: Value, finish_reason: Option<&str>, usage: Option<Value>| {
            let chunk = json!({
                "id": format!("chatcmpl-{number}"),
                "object": "chat.completion.chunk",
                "created": 1,
                "model": request.body["model"],
                "choices": [{ "index": 0, "delta": delta, "finish_reason": finish_reason }],
                "usage": usage,
            });
            format!("data: {chunk}")
        };
        Reply::events([
            event(delta, None, None),
            event(json!({}), Some(finish_reason), Some(usage)),
            "data: [DONE]".into(),
        ])
    }

    fn tool_results(&self, request: &Request) -> Vec<String> {
        items(&request.body["messages"])
            .filter(|message| message["role"] == "tool")
            .map(|message| text(&message["content"]))
            .collect()
    }
}
