//! The services of subscriptions, which an agent asks about its account before it asks for a step.

use serde_json::{Value, json};

use super::{
    Api, Reply, Request, Step, chat_completions::ChatCompletions,
    generate_content::GenerateContent, responses::Responses,
};

/// A model's API, beside further paths that have fixed answers.
pub struct Account {
    api: &'static dyn Api,
    answer: fn(&str) -> Option<Value>,
}

impl Api for Account {
    fn aside(&self, request: &Request) -> Option<Reply> {
        let path = request.path.split('?').next()?;
        match (self.answer)(path) {
            Some(answer) => Some(Reply::json(&answer)),
            None => self.api.aside(request),
        }
    }

    fn render(&self, request: &Request, step: &Step, number: usize) -> Reply {
        self.api.render(request, step, number)
    }

    fn tool_results(&self, request: &Request) -> Vec<String> {
        self.api.tool_results(request)
    }
}

pub const CHATGPT: Account = Account {
    api: &Responses,
    answer: |path| match path {
        "/api/accounts/v1/user-auth-credential/whoami" => Some(json!({
            "email": "user@example.com",
            "chatgpt_user_id": "user",
            "chatgpt_account_id": "account",
            "chatgpt_plan_type": "business",
            "chatgpt_account_is_fedramp": false,
        })),
        "/backend-api/wham/accounts/check" => Some(json!({ "accounts": [{
            "id": "account",
            "workspace_backend_origin": "https://chatgpt.com",
            "account_routing_override": "NO_CONSTRAINT",
        }] })),
        "/backend-api/wham/config/bundle" => Some(json!({})),
        _ => None,
    },
};

pub const GITHUB: Account = Account {
    api: &ChatCompletions,
    answer: |path| match path {
        "/copilot_internal/user" => Some(json!({
            "login": "user",
            "copilot_plan": "individual",
            "access_type_sku": "monthly_subscriber",
            "chat_enabled": true,
            "endpoints": { "api": "https://api.individual.githubcopilot.com" },
        })),
        "/models/session" => Some(json!({
            "available_models": ["gpt-4.1"],
            "selected_model": "gpt-4.1",
            "session_token": "a-token-that-was-given-in-exchange",
            "expires_at": u32::MAX,
        })),
        "/models" => Some(json!({ "data": [{
            "id": "gpt-4.1",
            "name": "GPT-4.1",
            "model_picker_enabled": true,
            "policy": { "state": "enabled" },
            "supported_endpoints": ["/chat/completions"],
            "capabilities": {
                "family": "gpt-4.1",
                "type": "chat",
                "limits": { "max_prompt_tokens": 100_000, "max_context_window_tokens": 128_000 },
                "supports": { "streaming": true, "tool_calls": true },
            },
        }] })),
        _ => None,
    },
};

pub const CODE_ASSIST: Account = Account {
    api: &CodeAssist,
    answer: |path| match path {
        "/v1internal:loadCodeAssist" => Some(json!({
            "currentTier": { "id": "standard-tier" },
            "cloudaicompanionProject": "project",
        })),
        _ => None,
    },
};

/// Gemini's `generateContent`, with each request and each answer inside one more object.
struct CodeAssist;

fn unwrap_request(request: &Request) -> Request {
    Request {
        body: request.body["request"].clone(),
        ..request.clone()
    }
}

fn wrap_reply(mut reply: Reply) -> Reply {
    if let Some(start) = reply.body.find('{') {
        let answer = reply.body[start..].trim_end().to_owned();
        let range = start..start + answer.len();
        let wrapped = format!(r#"{{"response":{answer}}}"#);
        reply.body.replace_range(range, &wrapped);
    }
    reply
}

impl Api for CodeAssist {
    fn aside(&self, request: &Request) -> Option<Reply> {
        let reply = GenerateContent.aside(&unwrap_request(request))?;
        Some(wrap_reply(reply))
    }

    fn render(&self, request: &Request, step: &Step, number: usize) -> Reply {
        wrap_reply(GenerateContent.render(&unwrap_request(request), step, number))
    }

    fn tool_results(&self, request: &Request) -> Vec<String> {
        GenerateContent.tool_results(&unwrap_request(request))
    }
}
