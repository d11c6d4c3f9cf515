//! Sprig's functions for dates and durations. Every time is in UTC.

use jiff::fmt::strtime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use super::Function;
use super::call::Call;
use super::numbers::to_int;
use crate::error::{Error, Result};
use crate::template::value::Value;

pub const FUNCTIONS: &[Function] = &[
    ("now", 0..=0, |it| Ok(Value::Time(it.outside.now))),
    ("date", 2..=2, |it| formatted(it.text(0)?, time(it, 1)?, "UTC")),
    ("dateInZone date_in_zone", 3..=3, |it| formatted(it.text(0)?, time(it, 1)?, it.text(2)?)),
    ("htmlDate", 1..=1, |it| formatted("2006-01-02", time(it, 0)?, "UTC")),
    ("htmlDateInZone", 2..=2, |it| formatted("2006-01-02", time(it, 0)?, it.text(1)?)),
    ("unixEpoch", 1..=1, |it| Ok(time(it, 0)?.as_second().to_string().into())),
    ("toDate mustToDate", 2..=2, |it| {
        let time = parsed(it.text(0)?, it.text(1)?);
        time.map(Value::Time).ok_or_else(|| Error::new("the date does not fit the layout"))
    }),
    ("dateModify date_modify mustDateModify must_date_modify", 2..=2, |it| {
        Ok(Value::Time(time(it, 1)?.checked_add(duration(it.text(0)?)?)?))
    }),
    ("ago", 1..=1, |it| Ok(clock(it.outside.now.as_second() - time(it, 0)?.as_second()).into())),
    ("duration", 1..=1, |it| Ok(clock(to_int(&it.values[0])).into())),
    ("durationRound", 1..=1, |it| {
        let span = match &it.values[0] {
            Value::Time(time) => it.outside.now.duration_since(*time),
            _ => duration(it.text(0)?)?,
        };
        let seconds = span.as_secs_f64().abs();
        let units =
            [(365 * DAY, "y"), (30 * DAY, "mo"), (DAY, "d"), (3600, "h"), (60, "m"), (1, "s")];
        let unit = units.into_iter().find(|(size, _)| seconds > *size as f64);
        Ok(unit
            .map_or("0s".into(), |(size, name)| format!("{}{name}", seconds as u64 / size))
            .into())
    }),
];

const DAY: u64 = 86_400;

/// The parts of Go's sample date with their `strftime` forms. Where two match, the first counts.
const LAYOUT: &str = "January=%B Jan=%b Monday=%A Mon=%a MST=UTC 2006=%Y 002=%j 01=%m 02=%d \
    03=%I 04=%M 05=%S 06=%y _2006=_%Y _2=%e 15=%H 1=%-m 2=%-d 3=%-I 4=%-M 5=%-S PM=%p pm=%P \
    Z07:00=Z Z0700=Z -07:00=%:z -0700=%z .000000000=.%9f .000000=.%6f .000=.%3f .999999999=%.f %=%%";

pub fn field(time: Timestamp, name: &str) -> Option<Value> {
    let date = Offset::UTC.to_datetime(time);
    match name {
        "Unix" => Some(time.as_second().into()),
        "Year" => Some(i64::from(date.year()).into()),
        "Day" => Some(i64::from(date.day()).into()),
        "UTC" => Some(Value::Time(time)),
        _ => None,
    }
}

fn time(call: &Call, index: usize) -> Result<Timestamp> {
    match call.values[index] {
        Value::Time(time) => Ok(time),
        Value::Int(_) | Value::Float(_) => Ok(Timestamp::from_second(call.int(index)?)?),
        _ => Err(call.wrong(index, "a time").hint("`now` and `toDate` give one")),
    }
}

fn to_strftime(mut layout: &str) -> String {
    let mut format = String::new();
    while !layout.is_empty() {
        let mut parts = LAYOUT.split(' ').filter_map(|pair| pair.split_once('='));
        let first = &layout[..layout.ceil_char_boundary(1)];
        let (old, new) = parts.find(|(old, _)| layout.starts_with(old)).unwrap_or((first, first));
        format += new;
        layout = &layout[old.len()..];
    }
    format
}

fn formatted(layout: &str, time: Timestamp, zone: &str) -> Result<Value> {
    if !["UTC", "Local", ""].contains(&zone) {
        return Err(Error::new("UTC is the only time zone that kopstack has")
            .hint("shift the time with `dateModify`, or pass the date with --set-string"));
    }
    Ok(strtime::format(to_strftime(layout), time)?.into())
}

fn parsed(layout: &str, text: &str) -> Option<Timestamp> {
    let layout = if text.ends_with('Z') { layout.into() } else { layout.replace("Z07", "-07") };
    let parts = strtime::parse(to_strftime(&layout), text).ok()?;
    parts.offset().unwrap_or(Offset::UTC).to_timestamp(parts.to_datetime().ok()?).ok()
}

fn duration(text: &str) -> Result<SignedDuration> {
    text.parse().map_err(|_| Error::new("expected a duration such as 1h30m or -24h"))
}

/// Go's form of a duration.
fn clock(seconds: i64) -> String {
    let (sign, all) = (if seconds < 0 { "-" } else { "" }, seconds.unsigned_abs());
    match (all / 3600, all / 60 % 60, all % 60) {
        (0, 0, seconds) => format!("{sign}{seconds}s"),
        (0, minutes, seconds) => format!("{sign}{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{sign}{hours}h{minutes}m{seconds}s"),
    }
}
