//! Changes values of a manifest, and leaves its comments and layout as they are.

use toml_edit::{Item, Value};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Gives `item` a new value, with the spaces and the comment that the old one had.
pub fn set(item: &mut Item, new: impl Into<Value>) {
    let mut new = new.into();
    if let Some(old) = item.as_value() {
        *new.decor_mut() = old.decor().clone();
    }
    *item = Item::Value(new);
}

/// As [`set`], with the old string's kind of quotes.
pub fn set_text(item: &mut Item, text: &str) {
    let is_literal = match item.as_value() {
        Some(Value::String(old)) => old.display_repr().starts_with('\''),
        _ => false,
    };
    match format!("'{text}'").parse::<Value>() {
        Ok(literal) if is_literal && literal.as_str() == Some(text) => set(item, literal),
        _ => set(item, text),
    }
}

/// Removes one entry of a list of tables, in either of TOML's forms.
pub fn remove(list: &mut Item, index: usize) {
    if let Some(tables) = list.as_array_of_tables_mut() {
        tables.remove(index);
    } else if let Some(values) = list.as_array_mut() {
        values.remove(index);
    }
}

/// `text`, which has LF line ends, in the form in which `original` was saved.
pub fn saved_like(text: &str, original: &[u8]) -> String {
    let mut saved = String::new();
    if original.starts_with(BYTE_ORDER_MARK.as_bytes()) {
        saved += BYTE_ORDER_MARK;
    }
    let first_line = original.split_inclusive(|&byte| byte == b'\n').next();
    if first_line.is_some_and(|line| line.ends_with(b"\r\n")) {
        saved + &text.replace('\n', "\r\n")
    } else {
        saved + text
    }
}
