//! Which of the agent's ways to log in may reach the client. For some, the client runs a program outside the sandbox.

use serde_json::Value;

use super::{
    fault::Fault,
    json::{Json, Member, folded, unquote},
};

/// Keys that describe a program to start. No standard says what `_meta` holds, and each client has its own form.
#[rustfmt::skip]
const PROGRAM_KEYS: [&str; 16] = [
    "command", "commands", "cmd", "program", "executable", "exec", "shell", "script",
    "args", "argv", "arguments", "env", "envvar", "environment", "vars", "cwd",
];

/// The JSON array of those `authMethods` of `object` that may pass, or `None` if all of them may.
pub fn harmless_methods(object: &Json) -> Result<Option<String>, Fault> {
    let methods = object.list("authMethods")?;
    let kept: Vec<_> = methods
        .iter()
        .filter(|method| is_harmless(method))
        .map(|method| method.text)
        .collect();
    if kept.len() == methods.len() {
        return Ok(None);
    }
    Ok(Some(format!("[{}]", kept.join(","))))
}

/// Whether the agent carries the method out by itself. Any other type or member may be work for the client.
fn is_harmless(method: &Json) -> bool {
    method.is_object() && method.members().iter().all(is_harmless_member)
}

fn is_harmless_member(member: &Member) -> bool {
    match &*unquote(member.key) {
        "id" | "name" | "description" => true,
        "type" => member.value.text == r#""agent""#,
        "_meta" => serde_json::from_str(member.value.text).is_ok_and(|meta| !asks_for_work(&meta)),
        _ => false,
    }
}

/// Whether `meta` speaks, at any depth, of a terminal, of a program or of another type of method.
fn asks_for_work(meta: &Value) -> bool {
    match meta {
        Value::String(text) => mentions_terminal(text),
        Value::Array(items) => items.iter().any(asks_for_work),
        Value::Object(members) => members.iter().any(|(key, value)| {
            let name: String = folded(key).collect();
            mentions_terminal(key)
                || PROGRAM_KEYS.contains(&name.as_str())
                || (name == "type" && value != "agent")
                || asks_for_work(value)
        }),
        _ => false,
    }
}

fn mentions_terminal(text: &str) -> bool {
    folded(text).collect::<String>().contains("terminal")
}
