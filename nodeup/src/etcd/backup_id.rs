//! A backup's name tells its time in UTC and its kind, so that a listing is enough for retention.

use std::fmt;

use time::{Date, UtcDateTime};

const MANUAL: &str = "-manual";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BackupId {
    /// Seconds since 1970.
    pub time: i64,
    pub is_manual: bool,
}

impl fmt::Display for BackupId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = UtcDateTime::from_unix_timestamp(self.time).unwrap_or(UtcDateTime::UNIX_EPOCH);
        let (year, month, day) = (time.year(), u8::from(time.month()), time.day());
        let (hour, minute, second) = time.as_hms();
        let kind = if self.is_manual { MANUAL } else { "" };
        write!(out, "{year:04}{month:02}{day:02}-{hour:02}{minute:02}{second:02}{kind}")
    }
}

impl BackupId {
    /// `None` for any name that nodeup would not have given.
    pub fn parse(name: &str) -> Option<Self> {
        let two = |at: usize| name.get(at..at + 2)?.parse::<u8>().ok();
        let (year, month) = (name.get(..4)?.parse().ok()?, two(4)?.try_into().ok()?);
        let date = Date::from_calendar_date(year, month, two(6)?).ok()?;
        let time = date.with_hms(two(9)?, two(11)?, two(13)?).ok()?.as_utc().unix_timestamp();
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
