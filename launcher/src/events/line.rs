//! The form that every event has.

use serde_json::Value;

const VERSION: u32 = 1;

pub fn for_runner(mut event: Value) -> String {
    event["v"] = VERSION.into();
    format!("{event}\n")
}
