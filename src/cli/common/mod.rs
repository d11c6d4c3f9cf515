//! What verbs share: flags, input and output.

pub mod api_access;
pub mod draft;
pub mod events;
pub mod files;
pub mod flags;
pub mod kops_only;
pub mod kubeconfig;
pub mod logging;
pub mod output;
pub mod overrides;
pub mod playground;
mod progress;
mod prompt;
pub mod proposal;
pub mod recipients;
pub mod review;
pub mod roll_flags;
pub mod session;
pub mod table;
pub mod update;
pub mod words;

pub use self::api_access::{ApiAccess, Tunnel, USES_SSH};
pub use self::draft::Draft;
pub use self::files::{Files, Validation};
pub use self::output::{
    DryRun, Format, divert_to_stderr, is_interactive, note, print, print_whole, say, warn,
};
pub use self::overrides::Overrides;
pub use self::proposal::Proposal;
pub use self::recipients::Recipients;
pub use self::review::Review;
pub use self::roll_flags::{Draining, How};
pub use self::session::Session;
pub use self::table::{Column, Table, group_row};
