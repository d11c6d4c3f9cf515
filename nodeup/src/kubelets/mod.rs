//! What control planes do for kubelets: their labels and serving certificates.

mod labels;
mod serving;

pub use self::labels::Labeller;
pub use self::serving::approve;
