//! Who holds a lock, or wrote a revision.

use std::process::Command;
use std::{env, fmt, fs};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{StoreDocument, envelope};
use crate::crypto::random_id;
use crate::text::one_line;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LockHolder {
    /// Random, and new for each lock taken.
    pub id: String,
    pub who: String,
    pid: u32,
    pub operation: String,
    /// By the holder's clock; only ever shown.
    pub since: Timestamp,
    /// Makes each renewal differ from the last, which is how a waiter sees a sign of life.
    pub renewals: u64,
    /// The cluster then leaves its workers alone. Under any other lock it may still add some.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub freezes_workers: bool,
}

impl StoreDocument for LockHolder {
    const NAME: &str = "lock";
    const FORMAT: u32 = 1;
}

impl LockHolder {
    pub fn this_process(operation: &str) -> Self {
        let user = ["USER", "LOGNAME"].into_iter().find_map(|name| env::var(name).ok());
        let user = user.or_else(|| output_of("id", "-un"));
        let host = fs::read_to_string("/proc/sys/kernel/hostname").ok();
        let host = host.or_else(|| output_of("uname", "-n"));
        let [user, host] = [user, host].map(|name| name.unwrap_or_else(|| "unknown".into()));
        Self {
            id: random_id(),
            who: format!("{}@{}", user.trim(), host.trim()),
            pid: std::process::id(),
            operation: operation.into(),
            since: Timestamp::now(),
            renewals: 0,
            freezes_workers: false,
        }
    }

    /// `None` for a lock that cannot be read. Such a lock still keeps others out.
    pub fn parse(content: &[u8]) -> Option<Self> {
        envelope::decode(content, "", "").ok()
    }

    pub fn wrote(&self, content: &[u8]) -> bool {
        Self::parse(content).is_some_and(|holder| holder.id == self.id)
    }

    pub fn describe(content: &[u8]) -> String {
        Self::parse(content).map_or_else(|| "an unknown holder".into(), |holder| holder.to_string())
    }
}

impl fmt::Display for LockHolder {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { who, pid, operation, since, .. } = self;
        let text = format!("{who} (pid {pid}), running `{operation}` since {since:.0}");
        out.write_str(&one_line(&text))
    }
}

fn output_of(program: &str, argument: &str) -> Option<String> {
    let output = Command::new(program).arg(argument).output().ok()?;
    String::from_utf8(output.stdout).ok().filter(|_| output.status.success())
}
