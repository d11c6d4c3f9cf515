//! Durations as Go writes them: `1h30m`, `1.5s`, `250ms`.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

const SECOND: u64 = 1_000_000_000;
const UNITS: [(&str, u64); 7] = [
    ("h", 3600 * SECOND),
    ("m", 60 * SECOND),
    ("s", SECOND),
    ("ms", 1_000_000),
    ("us", 1_000),
    ("µs", 1_000),
    ("ns", 1),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct GoDuration(pub Duration);

impl FromStr for GoDuration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let nanos = if text == "0" { Some(0) } else { nanoseconds(text) };
        let duration = nanos.map(|nanos| Self(Duration::from_nanos(nanos)));
        duration.ok_or_else(|| "expected a duration such as 30s, 15m or 1h30m".into())
    }
}

fn nanoseconds(mut text: &str) -> Option<u64> {
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0u64;
    loop {
        let (number, rest) = text.split_at(text.find(|c| !numeric(c))?);
        let (unit, rest) = rest.split_at(rest.find(numeric).unwrap_or(rest.len()));
        let (_, scale) = UNITS.iter().find(|(name, _)| *name == unit)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        let divisor = 10u128.checked_pow(fraction.len().try_into().ok()?)?;
        let nanos = digits.checked_mul(u128::from(*scale))? / divisor;
        total = total.checked_add(nanos.try_into().ok()?)?;
        if rest.is_empty() {
            return Some(total);
        }
        text = rest;
    }
}

impl fmt::Display for GoDuration {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0.as_nanos();
        if rest == 0 {
            return out.write_str("0s");
        }
        for (unit, scale) in UNITS.map(|(unit, scale)| (unit, u128::from(scale))) {
            if rest >= scale {
                write!(out, "{}{unit}", rest / scale)?;
                rest %= scale;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_go_reads() {
        for (text, shown) in
            [("24h0m0s", "24h"), ("90m", "1h30m"), ("1.5s", "1s500ms"), (".5m", "30s"), ("0", "0s")]
        {
            assert_eq!(text.parse::<GoDuration>().unwrap().to_string(), shown);
        }
        for text in ["", "15", "1d", "s", "-1s", "1.2.3s", "1h 30m", "99999999999999h"] {
            assert!(text.parse::<GoDuration>().is_err(), "{text}");
        }
    }
}
