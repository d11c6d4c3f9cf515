//! A backup's name tells its time in UTC and its kind, so that its name is enough for retention.

use std::fmt;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

const TIME: &str = "%Y%m%d-%H%M%S";
const MANUAL: &str = "-manual";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BackupId {
    /// Seconds since 1970.
    pub time: i64,
    pub is_manual: bool,
}

impl fmt::Display for BackupId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = Timestamp::from_second(self.time).unwrap_or_default();
        write!(out, "{}{}", time.strftime(TIME), if self.is_manual { MANUAL } else { "" })
    }
}

impl BackupId {
    /// `None` for any name that nodeup would not have given.
    pub fn parse(name: &str) -> Option<Self> {
        let time = DateTime::strptime(TIME, name.trim_end_matches(MANUAL)).ok()?;
        let time = Offset::UTC.to_timestamp(time).ok()?.as_second();
        Some(Self { time, is_manual: name.ends_with(MANUAL) }).filter(|id| id.to_string() == name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_its_own_names_and_no_others() {
        let id = BackupId { time: 1_767_323_045, is_manual: true };
        assert_eq!(id.to_string(), "20260102-030405-manual");
        assert_eq!(BackupId::parse("20260102-030405-manual"), Some(id));
        assert_eq!(BackupId::parse("20260102-030405"), Some(BackupId { is_manual: false, ..id }));
        for name in ["", "20261302-030405", "20260102-030405-copy", "2026010é-030405", "keys.json"]
        {
            assert_eq!(BackupId::parse(name), None, "{name}");
        }
    }
}
