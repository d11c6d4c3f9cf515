//! Brings resources of any kind in line with a blueprint: it lists them, plans, and runs the plan.
//! It names no kind of resource, and prints nothing.

mod apply;
mod contract;
mod demand;
pub mod mark;
mod plan;
mod survey;

pub use apply::{Batch, Context, Progress, Readiness, Tally, run};
pub use contract::{
    Desired, Found, Observed, Phase, Removal, Resource, ResourceKind, Sharing, TagApi,
};
pub use demand::{Demand, Offer, Within};
pub use mark::{Owner, Whose};
pub use plan::*;
pub use survey::Survey;
