//! A command's report on stdout.

use std::{
    fmt::Display,
    io::{self, Write},
};

use serde::Serialize;

use crate::refusal::{Code, OrRefuse, Refusal};

pub fn print(report: &(impl Serialize + Display), json: bool) -> Result<(), Refusal> {
    let text = if json {
        format!("{:#}\n", serde_json::json!(report))
    } else {
        report.to_string()
    };
    io::stdout()
        .write_all(text.as_bytes())
        .or_refuse(Code::Internal, "print the report")
}
