//! The verbs that need no cluster.

pub mod completion;
pub mod demo;
pub mod manual;
pub mod sandbox;
pub mod template;
pub mod version;
