//! Gemini's `generateContent`.

use serde_json::{Value, json};

use super::{
    Api, Reply, Request, Step,
    model::{items, text},
};

pub struct GenerateContent;

fn candidate(part: Value) -> Value {
    json!({
        "candidates": [{
            "index": 0,
            "content": { "role": "model", "parts": [part] },
            "finishReason": "STOP",
        }],
        "usageMetadata": { "promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2 },
    })
}

impl Api for GenerateContent {
    fn aside(&self, request: &Request) -> Option<Reply> {
        match request.path.rsplit(':').next() {
            Some("streamGenerateContent?alt=sse") if request.body["tools"].is_array() => None,
            Some("streamGenerateContent?alt=sse") => {
                Some(self.render(request, &Step::say("A title"), 0))
            }
            // Gemini CLI has a small model rate each prompt, to choose the model that answers it.
            Some("generateContent") => {
                let rating = json!({ "complexity_reasoning": "Simple.", "complexity_score": 1 });
                let part = json!({ "text": rating.to_string() });
                Some(Reply::json(&candidate(part)))
            }
            Some("countTokens") => Some(Reply::json(&json!({ "totalTokens": 1 }))),
            _ => Some(Reply::empty(404)),
        }
    }

    fn render(&self, _: &Request, step: &Step, _: usize) -> Reply {
        let part = match step {
            Step::Say(text) => json!({ "text": text }),
            Step::Call { tool, arguments } => {
                json!({ "functionCall": { "name": tool, "args": arguments } })
            }
        };
        Reply::events([format!("data: {}", candidate(part))])
    }

    fn tool_results(&self, request: &Request) -> Vec<String> {
        let parts = items(&request.body["contents"]).flat_map(|content| items(&content["parts"]));
        parts
            .filter_map(|part| part.get("functionResponse"))
            .map(|result| text(&result["response"]))
            .collect()
    }
}
