//! The settings of one place, a file or the environment, read by npm's rules.

use std::{collections::BTreeMap, env, io, path::Path};

use acpack_format::catalog::read_file;
use anyhow::{Context, Result, ensure};

use crate::text_file::Text;

const VARIABLE_PREFIX: &str = "npm_config_";

/// The values of each key. Only a key that is written as `KEY[]` has several.
pub type Layer = BTreeMap<String, Vec<String>>;

/// The text of a settings file, which is empty if there is no such file.
pub fn read_if_present(path: &Path) -> Result<String> {
    let text = match read_file(path) {
        Ok(bytes) => Text::new(path.into(), &bytes)?.content,
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => String::new(),
        Err(cause) => return Err(cause).with_context(|| format!("cannot read {}", path.display())),
    };
    // npm passes over such a line, and then asks the default registry.
    for (index, line) in lines(&text).enumerate() {
        ensure!(
            !is_miswritten_registry(line),
            "{}:{}: write a registry as KEY=URL, where KEY is registry or @SCOPE:registry",
            path.display(),
            index + 1
        );
    }
    Ok(text)
}

/// Whether the line is meant to name a registry, but in a form that npm does not know.
fn is_miswritten_registry(line: &str) -> bool {
    let setting = line.split([';', '#']).next().unwrap_or_default();
    let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
    if key.contains("registry") && key.contains("://") {
        return true;
    }
    let key = decode(key);
    if !value.contains("://") || key.starts_with("//") || key.contains('$') {
        return false;
    }
    match key.strip_suffix(":registry") {
        Some(scope) => !scope.starts_with('@') || scope.contains(['/', ' ']),
        None => key.starts_with('@'),
    }
}

/// npm ends a line at a lone carriage return too.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\r', '\n']).map(str::trim)
}

pub fn parse(text: &str) -> Layer {
    let mut layer = Layer::new();
    let mut lists = Layer::new();
    for line in lines(text) {
        // All that follows belongs to a section, and npm has no setting in one.
        if line.starts_with('[') && line.ends_with(']') {
            break;
        }
        let Some((key, value)) = line.split_once('=') else {
            continue;
        };
        let key = substitute(&decode(key));
        let value = substitute(decode(value).trim());
        if let Some(name) = key.strip_suffix("[]") {
            let earlier = layer.remove(name).unwrap_or_default();
            lists.entry(name.into()).or_insert(earlier).push(value);
        } else if let Some(list) = lists.get_mut(&key) {
            list.push(value);
        } else {
            layer.insert(key, vec![value]);
        }
    }
    layer.append(&mut lists);
    layer
}

pub fn from_environment() -> Result<Layer> {
    // Of two spellings npm takes the later. The npm that `pack` starts gets its variables in this order.
    let variables: BTreeMap<_, _> = env::vars_os().collect();
    let mut layer = Layer::new();
    for (name, value) in &variables {
        if let Some(name) = name.to_str()
            && let Some(key) = key_of_variable(name)
            && let Some(value) = value.to_str()
            && !value.is_empty()
        {
            let is_scope_registry = key.starts_with('@') && key.ends_with(":registry");
            ensure!(
                !(is_scope_registry && name[VARIABLE_PREFIX.len()..].contains('_')),
                "npm reads the variable {name} as {key}, which is another scope; set that registry in ~/.npmrc"
            );
            layer.insert(key, vec![substitute(value.trim())]);
        }
    }
    Ok(layer)
}

fn key_of_variable(name: &str) -> Option<String> {
    let (prefix, key) = name.split_at_checked(VARIABLE_PREFIX.len())?;
    if !prefix.eq_ignore_ascii_case(VARIABLE_PREFIX) {
        return None;
    }
    // A login's key holds a URL's path and a name such as `_authToken`, so it keeps its spelling.
    if key.starts_with("//") {
        return Some(key.into());
    }
    Some(key.replace('_', "-").to_lowercase())
}

/// A key or a value without its quotes or its comment.
fn decode(written: &str) -> String {
    let written = written.trim();
    if written.starts_with('"') && written.ends_with('"') {
        return serde_json::from_str(written).unwrap_or_else(|_| written.into());
    }
    if let Some(rest) = written.strip_prefix('\'')
        && let Some(inside) = rest.strip_suffix('\'')
    {
        return serde_json::from_str(inside).unwrap_or_else(|_| inside.into());
    }
    let mut plain = String::new();
    let mut characters = written.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            ';' | '#' => break,
            '\\' => {
                let escaped = characters.next_if(|next| ['\\', ';', '#'].contains(next));
                plain.push(escaped.unwrap_or('\\'));
            }
            other => plain.push(other),
        }
    }
    plain.trim().into()
}

/// Fills in each `${NAME}` and `${NAME?}`. Where the variable is unset, the first stays and the second is dropped.
fn substitute(text: &str) -> String {
    let mut filled = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        let length = after.find(['$', '{', '}']).unwrap_or(after.len());
        let (inside, following) = after.split_at(length);
        let Some(following) = following.strip_prefix('}') else {
            filled += before;
            filled += "${";
            rest = after;
            continue;
        };
        // Each pair of backslashes stands for one, and an odd one keeps the variable from being filled in.
        let unescaped = before.trim_end_matches('\\');
        let backslashes = before.len() - unescaped.len();
        filled += unescaped;
        filled += &"\\".repeat(backslashes / 2);
        let is_escaped = backslashes % 2 == 1;
        let optional = inside.strip_suffix('?');
        match env::var(optional.unwrap_or(inside)) {
            Ok(value) if !is_escaped => filled += &value,
            Err(_) if !is_escaped && optional.is_some() => {}
            _ => filled += &format!("${{{inside}}}"),
        }
        rest = following;
    }
    filled + rest
}
