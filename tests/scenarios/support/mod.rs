//! What every scenario stands on.
//!
//! ```ignore
//! let world = World::new();
//! world.kopstack("create -f -").stdin(&fixture("internal-balancer.yaml")).succeeds();
//! let preview = world.kopstack("update cluster --name internal.k8s.local").metered().succeeds();
//! preview.prints("to create");
//! assert_eq!(preview.writes(), 0);
//! assert!(world.api.list("network", "/ports").is_empty());
//! ```

mod api;
mod boot;
mod cluster;
mod kubernetes;
mod run;
mod world;

use std::time::{Duration, Instant};

pub use api::{Api, Reply};
pub use cluster::Cluster;
pub use kubernetes::{Kubernetes, serving_members};
pub use run::{Call, Outcome, Run};
pub use world::World;

/// Long enough for real services on a loaded machine. Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(300);

/// The text of a file in `tests/fixtures`.
pub fn fixture(name: &str) -> String {
    let path = format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// A JSON string's text: `text(&port["id"])`.
#[track_caller]
pub fn text(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        let pause = start.elapsed() / 4;
        std::thread::sleep(pause.clamp(Duration::from_millis(20), Duration::from_secs(2)));
    }
}
