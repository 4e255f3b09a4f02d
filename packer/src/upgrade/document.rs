//! Changes values of a manifest, and leaves its comments and layout as they are.

use similar::Algorithm;
use toml_edit::{Item, Value};

const BYTE_ORDER_MARK: char = '\u{feff}';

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

/// `text`, which has LF line ends, as `original` was saved: each line ends as the one that it stands for did.
pub fn saved_like(text: &str, original: &str) -> String {
    let body = original.trim_start_matches(BYTE_ORDER_MARK);
    let mut saved = original[..original.len() - body.len()].to_owned();
    let old: Vec<&str> = body.lines().collect();
    let new: Vec<&str> = text.lines().collect();
    let had_crlf: Vec<bool> = body
        .split_inclusive('\n')
        .map(|line| line.ends_with("\r\n"))
        .collect();
    let mut line_end = "";
    for operation in similar::capture_diff_slices(Algorithm::Myers, &old, &new) {
        for (step, line) in new[operation.new_range()].iter().enumerate() {
            saved += line_end;
            saved += line;
            let counterpart = had_crlf.get(operation.old_range().start + step);
            line_end = if counterpart.or(had_crlf.first()) == Some(&true) {
                "\r\n"
            } else {
                "\n"
            };
        }
    }
    if body.ends_with('\n') {
        saved += line_end;
    }
    saved
}
