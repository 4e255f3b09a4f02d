//! What must hold for any input to each parser.
//!
//! Each function panics if a property fails, and gives `Some` if the parser took the input. The fuzzer calls them,
//! and so does `packer/tests/parsers.rs`.

mod format;
mod launcher;
mod packer;

use std::{fmt::Display, str::FromStr};

pub use self::{format::*, launcher::*, packer::*};

/// Parses `text`, and checks that the value's own spelling reads back as itself.
fn round_trip<T: FromStr + Display>(text: &str) -> Option<T> {
    let value: T = text.parse().ok()?;
    let spelled = value.to_string();
    assert_eq!(spelled.parse::<T>().ok().map(|again| again.to_string()), Some(spelled), "from {text:?}");
    Some(value)
}
