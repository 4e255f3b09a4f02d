//! The JSON Schema of a settings file.

use serde_json::{Map, Value, json};

use super::declared::{Declared, Kind};

const PATH_PATTERN: &str = "^(/|~/|~$)";

pub fn schema() -> Value {
    let mut options = Map::new();
    for option in Declared::all() {
        options.insert(option.name().into(), option_schema(option));
    }
    let table = json!({ "$ref": "#/$defs/options", "unevaluatedProperties": false });
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Settings of acpack's launcher",
        "$ref": "#/$defs/options",
        "properties": {
            "provider": {
                "description": "Options for one provider, by its name",
                "type": "object",
                "additionalProperties": table,
            },
            "workspace": {
                "description": "Options for the workspaces at or beneath a path",
                "type": "object",
                "propertyNames": { "pattern": PATH_PATTERN },
                "additionalProperties": table,
            },
        },
        "unevaluatedProperties": false,
        "$defs": { "options": { "type": "object", "properties": options } },
    })
}

fn option_schema(option: Declared) -> Value {
    let mut schema = match option.kind() {
        Kind::Switch => json!({ "type": "boolean" }),
        Kind::Single => value_schema(option),
        Kind::List => {
            let value = value_schema(option);
            json!({ "anyOf": [{ "type": "array", "items": value }, value] })
        }
    };
    if let Some(help) = option.0.get_help() {
        schema["description"] = help.to_string().into();
    }
    schema
}

fn value_schema(option: Declared) -> Value {
    if option.takes_path() {
        let path = json!({ "type": "string", "pattern": PATH_PATTERN });
        let marked = json!({
            "type": "object",
            "properties": { "path": path, "optional": { "type": "boolean" } },
            "required": ["path"],
            "additionalProperties": false,
        });
        return json!({ "anyOf": [path, marked] });
    }
    let choices = option.choices();
    if !choices.is_empty() {
        return json!({ "enum": choices });
    }
    let takes_numbers = option.check("1").is_ok() && option.check("word").is_err();
    if takes_numbers {
        json!({ "type": ["integer", "string"] })
    } else {
        json!({ "type": "string" })
    }
}
