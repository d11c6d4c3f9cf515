//! Plans for people and programs to review, a cluster's history, and the tools around them.

mod assets;
mod dump;
mod graph;
mod history;
mod manual;
mod plans;
mod shell;

use serde_json::Value;

/// The items of a JSON array.
#[track_caller]
fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("{list} is not an array"))
}
