//! What `pack` prints. Results go to stdout; notes and progress go to stderr.

use std::{
    fmt::Display,
    io::{self, Write},
};

use acpack_format::printable;
use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

/// The most lines that a message spends on a list.
const MAX_LISTED: usize = 20;

/// Prints one line of a result. It may hold untrusted text.
pub fn line(text: impl Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", printable(&text.to_string()))?)
}

pub fn json(value: &impl Serialize) -> Result<()> {
    Ok(writeln!(
        io::stdout(),
        "{}",
        serde_json::to_string_pretty(value)?
    )?)
}

/// Tells the user something beside the result. It may have several lines.
pub fn note(text: impl Display) {
    let lines: Vec<String> = text.to_string().lines().map(printable).collect();
    // With stderr gone there is nobody left to tell.
    let _ = writeln!(io::stderr(), "pack: {}", lines.join("\n"));
}

/// The first few items, each on an indented line of its own.
pub fn listed(items: &[String]) -> String {
    let shown: String = items
        .iter()
        .take(MAX_LISTED)
        .map(|item| format!("\n  {item}"))
        .collect();
    match items.len().saturating_sub(MAX_LISTED) {
        0 => shown,
        more => format!("{shown}\n  and {more} more"),
    }
}

/// Counts bytes on a terminal, and shows nothing elsewhere.
pub fn progress(what: &str) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {prefix} {msg} {bytes} ({bytes_per_sec})");
    let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
    bar.with_prefix(what.to_owned())
        .with_finish(ProgressFinish::AndClear)
}
