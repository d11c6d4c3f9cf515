//! Plans, history and state in the forms that people review and programs read. Pure: no I/O.

mod drawing;
mod fold;
mod graph;
pub mod history;
mod plan;
pub mod redact;
pub mod status;

pub use graph::Graph;
pub use plan::{PlanReport, Rendered, Resource, SettingsReport, Verb};
use serde::Serialize;

/// A printed document, which names its kind and the version of its shape.
#[derive(Serialize)]
pub struct Versioned<T> {
    pub kind: &'static str,
    pub format: u32,
    #[serde(flatten)]
    pub content: T,
}
