//! What the gate changes in `initialize`.

use super::{authentication::harmless_methods, fault::Fault, lookup::Change, message::Message};

/// The one version whose methods the gate knows.
const VERSION: i64 = 1;

/// The client's request, for our version and without the capabilities that reach outside the sandbox.
pub fn offer(request: &Message) -> Result<String, Fault> {
    let version = request.body.get("protocolVersion")?;
    if !version.text.bytes().all(|byte| byte.is_ascii_digit()) || version.text == "0" {
        return Err(Fault::invalid_params(format_args!(
            "protocolVersion must be an integer, {VERSION} or higher"
        )));
    }
    let offered = request.body.get("clientCapabilities")?;
    let auth = offered
        .find("auth")?
        .map(|auth| auth.with(&[Change::Set("terminal", "false")]));
    let meta = offered
        .find("_meta")?
        .map(|meta| meta.with(&[Change::Remove("terminal-auth")]));
    let mut changes = vec![
        Change::Set("fs", r#"{"readTextFile":false,"writeTextFile":false}"#),
        Change::Set("terminal", "false"),
    ];
    if let Some(auth) = &auth {
        changes.push(Change::Set("auth", auth));
    }
    if let Some(meta) = &meta {
        changes.push(Change::Set("_meta", meta));
    }
    Ok(request.with(&[
        Change::Set("protocolVersion", &VERSION.to_string()),
        Change::Set("clientCapabilities", &offered.with(&changes)),
    ]))
}

/// Whether the client takes the sessions that the agent announces.
pub fn offers_subagents(request: &Message) -> Result<bool, Fault> {
    let offered = request.body.get("clientCapabilities")?;
    Ok(!offered.get("subagents")?.is_null())
}

/// Checks the agent's result, and gives the line to pass instead if it must change.
pub fn accept(response: &Message) -> Result<Option<String>, Fault> {
    if response.body.get("protocolVersion")?.as_integer() != Some(VERSION) {
        return Err(Fault::invalid_params(format_args!(
            "the agent does not speak ACP version {VERSION}"
        )));
    }
    let Some(methods) = harmless_methods(&response.body)? else {
        return Ok(None);
    };
    Ok(Some(response.with(&[Change::Set("authMethods", &methods)])))
}

/// Agents repeat their authentication methods in the data of an error, and clients act on them there too.
pub fn clean_error(response: &Message) -> Result<Option<String>, Fault> {
    let data = response.body.get("data")?;
    let Some(methods) = harmless_methods(&data)? else {
        return Ok(None);
    };
    let data = data.with(&[Change::Set("authMethods", &methods)]);
    Ok(Some(response.with(&[Change::Set("data", &data)])))
}
