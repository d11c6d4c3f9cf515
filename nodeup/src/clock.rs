//! The server's clock: its time daemon, and how far it is from the state store's.

use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use nodeup_bundle::console::LACKS;

use crate::{command, log};

/// Of two daemons that an image has, the earlier in this list is started.
const DAEMONS: [&str; 6] = [
    "chrony.service",
    "chronyd.service",
    "ntpsec.service",
    "ntpd.service",
    "ntp.service",
    "systemd-timesyncd.service",
];
const USUAL_WAIT: Duration = Duration::from_mins(2);

static STORE_TIME: OnceLock<(Timestamp, Instant)> = OnceLock::new();

/// Takes the `Date` header of the reply that brought the bundle.
pub fn note_store_time(date: &[u8]) {
    if let Some(time) = parse_date(date) {
        STORE_TIME.get_or_init(|| (time, Instant::now()));
    }
}

fn parse_date(date: &[u8]) -> Option<Timestamp> {
    DateTimeParser::new().parse_timestamp(date).ok()
}

/// Negative if this clock is behind. Only the first boot asks the store.
pub fn seconds_ahead() -> Option<i64> {
    let (time, when) = STORE_TIME.get()?;
    Some(Timestamp::now().as_second() - time.as_second() - when.elapsed().as_secs().cast_signed())
}

/// Leaves a running daemon alone, since two would fight. Says whether the image has one.
pub fn start_daemon() -> bool {
    if command::run("systemctl", ["is-active"].into_iter().chain(DAEMONS)).is_ok() {
        return true;
    }
    // A masked unit refuses to start, and that is the image's choice.
    DAEMONS.into_iter().any(|unit| command::run("systemctl", ["start", unit]).is_ok())
}

/// `None` if the image cannot tell.
pub fn is_synchronised() -> Option<bool> {
    let said = command::run("timedatectl", ["show", "--property=NTPSynchronized", "--value"]);
    Some(said.ok()?.trim() == "yes")
}

/// Gives the time daemon a while, and warns if it has found no server by then.
pub fn watch() {
    let start = Instant::now();
    while is_synchronised() == Some(false) {
        if start.elapsed() > USUAL_WAIT {
            return log::warn(format_args!(
                "{LACKS}a synchronised clock (let its time daemon reach an NTP server on UDP \
                 port 123, or name one in additionalUserData)"
            ));
        }
        thread::sleep(Duration::from_secs(15));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_the_date_of_a_reply() {
        let seconds = |date: &[u8]| super::parse_date(date).map(|time| time.as_second());
        assert_eq!(seconds(b"yesterday"), None);
        assert_eq!(seconds(b"Sat, 01 Jan 2000 00:00:00 GMT"), Some(946_684_800));
    }
}
