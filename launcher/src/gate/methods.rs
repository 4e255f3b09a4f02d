//! What the agent may ask of the client.

use super::{
    fault::Fault,
    json::folded,
    message::{Kind, Message, short_string},
    scan::has_repeat,
};
use crate::wildcard;

pub const PERMISSION: &str = "session/request_permission";
const REQUESTS: [&str; 2] = [PERMISSION, "elicitation/create"];
const NOTIFICATIONS: [&str; 4] = [
    "session/update",
    "elicitation/complete",
    "auth/status_update",
    "$/cancel_request",
];
/// The client would carry out methods with these prefixes itself, outside the sandbox. No profile can allow them.
const FORBIDDEN_PREFIXES: [&str; 2] = ["fs/", "terminal/"];
const MAX_OPTIONS: usize = 64;

/// Checks a request or notification of the agent. For a permission request it gives the ids of the options.
pub fn check(call: &Message, extensions: &[String]) -> Result<Option<Vec<String>>, Fault> {
    let method = &*call.method;
    if REQUESTS.contains(&method) || NOTIFICATIONS.contains(&method) {
        return check_standard(call);
    }
    let plain: String = folded(method).collect();
    if FORBIDDEN_PREFIXES
        .iter()
        .any(|prefix| plain.starts_with(prefix))
    {
        return Err(Fault::no_such_method(
            "the client's files and terminals are outside the sandbox; use your own",
        ));
    }
    let matches = |pattern: &String| wildcard::matches(pattern, method);
    if !method.bytes().all(|byte| byte.is_ascii_graphic()) || !extensions.iter().any(matches) {
        return Err(Fault::no_such_method(
            "the method is neither standard nor among the profile's extensions",
        ));
    }
    Ok(None)
}

fn check_standard(call: &Message) -> Result<Option<Vec<String>>, Fault> {
    let method = &*call.method;
    let params = &call.body;
    if REQUESTS.contains(&method) != matches!(call.kind, Kind::Request(_)) {
        return Err(Fault::invalid_request(
            "a request needs an id, and a notification has none",
        ));
    }
    // Some clients take parameters by position, where no check by name would see them.
    if params.is_array() {
        return Err(Fault::invalid_params("params must be an object"));
    }
    if method.starts_with("session/") {
        params.string("sessionId")?;
    }
    // The client opens this address, and other schemes open files and start programs.
    if method == "elicitation/create" && !params.get("url")?.is_null() {
        let url = params.string("url")?;
        if !url.starts_with("https://") && !url.starts_with("http://") {
            return Err(Fault::invalid_params(
                "url must start with https:// or http://",
            ));
        }
    }
    if method != PERMISSION {
        return Ok(None);
    }
    let options = params.list("options")?;
    let ids = options
        .iter()
        .map(|option| short_string(option, "optionId"))
        .collect::<Result<Vec<_>, _>>()?;
    if ids.len() > MAX_OPTIONS || has_repeat(ids.iter().cloned()) {
        return Err(Fault::invalid_params(format_args!(
            "offer at most {MAX_OPTIONS} options, each with its own id"
        )));
    }
    Ok(Some(ids.into_iter().map(String::from).collect()))
}

/// Checks the client's result for a permission request that offered `options`.
pub fn check_permission(answer: &Message, options: &[String]) -> Result<(), Fault> {
    let outcome = answer.body.get("outcome")?;
    match &*outcome.string("outcome")? {
        "cancelled" => Ok(()),
        "selected" if options.contains(&outcome.string("optionId")?.into_owned()) => Ok(()),
        _ => Err(Fault::invalid_params(
            "the answer selects no option that was offered",
        )),
    }
}
