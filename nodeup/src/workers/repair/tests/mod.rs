//! The decision, played against a small model of Nova and Kubernetes whose clock is a number.

mod guards;
mod properties;
mod rows;
mod world;
