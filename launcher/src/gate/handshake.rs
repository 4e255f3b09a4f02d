//! What the gate changes in `initialize`.

use super::{
    fault::Fault,
    json::{Json, folded, unquote},
    message::Message,
};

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
    let changed =
        |name, change| Ok::<_, Fault>(offered.find(name)?.map(|object| object.with(&[change])));
    let (auth, meta) = (
        changed("auth", ("terminal", Some("false")))?,
        changed("_meta", ("terminal-auth", None))?,
    );
    let capabilities = offered.with(&[
        (
            "fs",
            Some(r#"{"readTextFile":false,"writeTextFile":false}"#),
        ),
        ("terminal", Some("false")),
        ("auth", auth.as_deref()),
        ("_meta", meta.as_deref()),
        // A draft that lets the agent announce sessions which the client never opened.
        ("subagents", None),
    ]);
    Ok(request.with(&[
        ("protocolVersion", Some(&VERSION.to_string())),
        ("clientCapabilities", Some(&capabilities)),
    ]))
}

/// Checks the agent's result, and gives the line to pass instead if it must change.
pub fn accept(response: &Message) -> Result<Option<String>, Fault> {
    if response.body.get("protocolVersion")?.as_integer() != Some(VERSION) {
        return Err(Fault::invalid_params(format_args!(
            "the agent does not speak ACP version {VERSION}"
        )));
    }
    Ok(harmless_methods(&response.body)?
        .map(|methods| response.with(&[("authMethods", Some(&methods))])))
}

/// Agents repeat their authentication methods in the data of an error, and clients act on them there too.
pub fn clean_error(response: &Message) -> Result<Option<String>, Fault> {
    let data = response.body.get("data")?;
    let data =
        harmless_methods(&data)?.map(|methods| data.with(&[("authMethods", Some(&methods))]));
    Ok(data.map(|data| response.with(&[("data", Some(&data))])))
}

/// The holder's `authMethods` that may pass, unless all may.
fn harmless_methods(holder: &Json) -> Result<Option<String>, Fault> {
    let methods = holder.list("authMethods")?;
    let kept: Vec<_> = methods
        .iter()
        .filter(|method| is_harmless(method))
        .map(|method| method.text)
        .collect();
    Ok((kept.len() < methods.len()).then(|| format!("[{}]", kept.join(","))))
}

/// Whether the agent carries the method out by itself. Any other type or member may be work for the client.
fn is_harmless(method: &Json) -> bool {
    let asks_for_terminal = |key| {
        folded(&unquote(key))
            .collect::<String>()
            .contains("terminal")
    };
    method.is_object()
        && method
            .members()
            .iter()
            .all(|member| match &*unquote(member.key) {
                "id" | "name" | "description" => true,
                "type" => member.value.text == r#""agent""#,
                "_meta" => !member
                    .value
                    .members()
                    .iter()
                    .any(|meta| asks_for_terminal(meta.key)),
                _ => false,
            })
}
