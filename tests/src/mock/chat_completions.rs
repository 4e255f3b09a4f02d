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
        request.body["tools"]
            .is_null()
            .then(|| self.render(request, &Step::say("A title"), 0))
    }

    fn render(&self, request: &Request, step: &Step, number: usize) -> Reply {
        let (delta, finish) = match step {
            Step::Say(text) => (json!({ "role": "assistant", "content": text }), "stop"),
            Step::Call { tool, arguments } => {
                let function = json!({ "name": tool, "arguments": arguments.to_string() });
                let call = json!({ "index": 0, "id": format!("call_{number}"), "type": "function", "function": function });
                (
                    json!({ "role": "assistant", "tool_calls": [call] }),
                    "tool_calls",
                )
            }
        };
        let chunk = |delta: Value, finish: Option<&str>| {
            let chunk = json!({
                "id": format!("chatcmpl-{number}"), "object": "chat.completion.chunk", "created": 1,
                "model": request.body["model"],
                "choices": [{ "index": 0, "delta": delta, "finish_reason": finish }],
                "usage": finish.map(|_| json!({ "prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2 })),
            });
            format!("data: {chunk}")
        };
        Reply::events([
            chunk(delta, None),
            chunk(json!({}), Some(finish)),
            "data: [DONE]".into(),
        ])
    }

    fn tool_results(&self, request: &Request) -> Vec<String> {
        let results = items(&request.body["messages"]).filter(|message| message["role"] == "tool");
        results.map(|message| text(&message["content"])).collect()
    }
}
