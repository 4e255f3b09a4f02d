//! OpenAI's Responses, streamed over HTTP.

use serde_json::{Value, json};

use super::{
    Api, Reply, Request, Step,
    model::{items, text},
};

pub struct Responses;

/// How a step is streamed as one output item.
struct Item {
    /// The item while it is still empty.
    empty: Value,
    /// The member that holds the item's payload, and its final value.
    payload_member: &'static str,
    payload: Value,
    /// The type of the event that streams the payload, and its text.
    delta_type: &'static str,
    delta: String,
}

impl Item {
    fn new(step: &Step, number: usize) -> Self {
        let id = format!("item_{number}");
        let call_id = format!("call_{number}");
        match step {
            Step::Say(text) => Self {
                empty: json!({ "type": "message", "id": id, "role": "assistant", "content": [] }),
                payload_member: "content",
                payload: json!([{ "type": "output_text", "text": text, "annotations": [] }]),
                delta_type: "response.output_text.delta",
                delta: text.clone(),
            },
            // A custom tool takes plain text, where a function takes an object.
            Step::Call {
                tool,
                arguments: Value::String(input),
            } => Self {
                empty: json!({
                    "type": "custom_tool_call",
                    "id": id,
                    "call_id": call_id,
                    "name": tool,
                    "input": "",
                }),
                payload_member: "input",
                payload: json!(input),
                delta_type: "response.custom_tool_call_input.delta",
                delta: input.clone(),
            },
            Step::Call { tool, arguments } => Self {
                empty: json!({
                    "type": "function_call",
                    "id": id,
                    "call_id": call_id,
                    "name": tool,
                    "arguments": "",
                }),
                payload_member: "arguments",
                payload: json!(arguments.to_string()),
                delta_type: "response.function_call_arguments.delta",
                delta: arguments.to_string(),
            },
        }
    }

    fn completed(&self) -> Value {
        let mut item = self.empty.clone();
        item[self.payload_member] = self.payload.clone();
        item["status"] = json!("completed");
        item
    }
}

impl Api for Responses {
    fn aside(&self, request: &Request) -> Option<Reply> {
        if request.method != "POST" || !request.path.ends_with("/responses") {
            return Some(Reply::empty(404));
        }
        let offers_tools = |holder: &Value| items(&holder["tools"]).next().is_some();
        let has_tools =
            offers_tools(&request.body) || items(&request.body["input"]).any(offers_tools);
        let wants_title = !has_tools || request.body["text"]["format"].is_object();
        if wants_title {
            return Some(self.render(request, &Step::say("A title"), 0));
        }
        None
    }

    fn render(&self, request: &Request, step: &Step, number: usize) -> Reply {
        let item = Item::new(step, number);
        let completed_item = item.completed();
        let created = json!({
            "id": format!("resp_{number}"),
            "created_at": 1,
            "model": request.body["model"],
        });
        let mut completed = created.clone();
        completed["output"] = json!([completed_item]);
        completed["status"] = json!("completed");
        completed["usage"] = json!({ "input_tokens": 1, "output_tokens": 1, "total_tokens": 2 });
        Reply::typed_events([
            json!({ "type": "response.created", "response": created }),
            json!({ "type": "response.output_item.added", "output_index": 0, "item": item.empty }),
            json!({
                "type": item.delta_type,
                "item_id": item.empty["id"],
                "output_index": 0,
                "content_index": 0,
                "delta": item.delta,
            }),
            json!({
                "type": "response.output_item.done",
                "output_index": 0,
                "item": completed_item,
            }),
            json!({ "type": "response.completed", "response": completed }),
        ])
    }

    fn tool_results(&self, request: &Request) -> Vec<String> {
        items(&request.body["input"])
            .filter_map(|item| item.get("output"))
            .map(text)
            .collect()
    }
}
