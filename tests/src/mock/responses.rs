//! OpenAI's Responses, streamed over HTTP.

use serde_json::{Value, json};

use super::{
    Api, Reply, Request, Step,
    model::{items, text},
};

pub struct Responses;

impl Api for Responses {
    fn aside(&self, request: &Request) -> Option<Reply> {
        if request.method != "POST" || request.path != "/v1/responses" {
            return Some(Reply::empty(404));
        }
        let offers_tools = |holder: &Value| items(&holder["tools"]).next().is_some();
        let has_tools =
            offers_tools(&request.body) || items(&request.body["input"]).any(offers_tools);
        let wants_title = !has_tools || request.body["text"]["format"].is_object();
        wants_title.then(|| self.render(request, &Step::say("A title"), 0))
    }

    fn render(&self, request: &Request, step: &Step, number: usize) -> Reply {
        let (id, call) = (format!("item_{number}"), format!("call_{number}"));
        let (mut item, member, whole, kind, delta) = match step {
            Step::Say(text) => (
                json!({ "type": "message", "id": id, "role": "assistant", "content": [] }),
                "content",
                json!([{ "type": "output_text", "text": text, "annotations": [] }]),
                "response.output_text.delta",
                text.clone(),
            ),
            // A custom tool takes plain text, where a function takes an object.
            Step::Call {
                tool,
                arguments: Value::String(input),
            } => (
                json!({ "type": "custom_tool_call", "id": id, "call_id": call, "name": tool, "input": "" }),
                "input",
                json!(input),
                "response.custom_tool_call_input.delta",
                input.clone(),
            ),
            Step::Call { tool, arguments } => (
                json!({ "type": "function_call", "id": id, "call_id": call, "name": tool, "arguments": "" }),
                "arguments",
                json!(arguments.to_string()),
                "response.function_call_arguments.delta",
                arguments.to_string(),
            ),
        };
        let mut response = json!({ "id": format!("resp_{number}"), "created_at": 1, "model": request.body["model"] });
        let created = json!({ "type": "response.created", "response": response });
        let added =
            json!({ "type": "response.output_item.added", "output_index": 0, "item": item });
        (item[member], item["status"]) = (whole, json!("completed"));
        (response["output"], response["status"]) = (json!([item]), json!("completed"));
        response["usage"] = json!({ "input_tokens": 1, "output_tokens": 1, "total_tokens": 2 });
        Reply::typed_events([
            created,
            added,
            json!({ "type": kind, "item_id": id, "output_index": 0, "content_index": 0, "delta": delta }),
            json!({ "type": "response.output_item.done", "output_index": 0, "item": item }),
            json!({ "type": "response.completed", "response": response }),
        ])
    }

    fn tool_results(&self, request: &Request) -> Vec<String> {
        items(&request.body["input"])
            .filter_map(|item| item.get("output"))
            .map(text)
            .collect()
    }
}
