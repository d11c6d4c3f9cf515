//! A server's console, and what it says about why the server has not joined.

use console::strip_ansi_codes;
use nodeup_bundle::console::{CONFIGURING, LACKS, STARTING};

use crate::error::{Context, Error, Result};
use crate::openstack::{Cloud, nova};
use crate::resources::Instance;
use crate::text::{one_line, redact_urls};

const SHOWN_LINES: usize = 15;
/// cloud-init and the kernel may print a good deal after nodeup's line.
const READ_LINES: u32 = 500;

pub async fn tail(cloud: &Cloud, instance: &Instance, lines: u32) -> Result<String> {
    let log = nova::console_tail(cloud, &instance.id, lines).await;
    let log = log.context(|| format!("could not read the console of {}", instance.name))?;
    Ok(log.lines().map(|line| harmless(line) + "\n").collect())
}

/// Without what could steer a terminal, and without signed URLs.
fn harmless(line: &str) -> String {
    redact_urls(one_line(&strip_ansi_codes(line)).trim_end())
}

pub struct Console {
    pub id: String,
    /// nodeup's latest word on what the image lacks.
    pub lack: Option<String>,
    pub report: String,
}

impl Console {
    pub async fn read(cloud: &Cloud, instance: &Instance) -> Self {
        let Instance { name, id, .. } = instance;
        let log = nova::console_tail(cloud, id, READ_LINES).await;
        let lack = log.as_deref().ok().and_then(lack);
        let ending = match log {
            Ok(log) => ending(&log),
            Err(error) => format!("could not be read: {}", Error::from(error)),
        };
        let said = lack.iter().map(|lack| format!("{name}: {lack}\n  "));
        let report = format!("{}the console of {name} ({id}) {ending}", String::from_iter(said));
        Self { id: id.clone(), lack, report }
    }
}

fn ending(log: &str) -> String {
    if log.trim().is_empty() {
        return "is empty".into();
    }
    let lines = Vec::from_iter(log.trim_end().lines());
    let last = lines.iter().skip(lines.len().saturating_sub(SHOWN_LINES));
    last.fold("ends with:".into(), |text, line| format!("{text}\n    | {}", harmless(line)))
}

/// Of the last boot. An error outranks a warning, until nodeup gets past it.
fn lack(log: &str) -> Option<String> {
    let (mut error, mut warning) = (None, None);
    for line in log.lines() {
        let after = |level| line.split_once(&format!("{level}: {LACKS}")).map(|(_, rest)| rest);
        if line.contains("nodeup") && line.contains(&format!(": {CONFIGURING}")) {
            (error, warning) = (None, None);
        } else if line.contains(STARTING) {
            error = None;
        }
        (error, warning) = (after("error").or(error), after("warning").or(warning));
    }
    error.or(warning).map(|rest| format!("{LACKS}{}", harmless(rest)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_is_quoted_holds_a_signature_or_a_colour() {
        let log = "nodeup[7]: error: the image lacks \x1b[31mhttps://h/x?temp_url_sig=1\n";
        for quoted in [ending(log), lack(log).unwrap()] {
            assert!(quoted.ends_with("the image lacks https://h/x?REDACTED"), "{quoted}");
        }
    }

    #[test]
    fn only_what_still_lacks_is_reported() {
        let stopped =
            "nodeup[7]: error: the image lacks a\r\nnodeup[7]: warning: the image lacks b\n";
        assert_eq!(lack(stopped).unwrap(), "the image lacks a");
        assert_eq!(lack(&format!("{stopped}nodeup[7]: {STARTING}")).unwrap(), "the image lacks b");
        assert_eq!(lack(&format!("{stopped}nodeup[9]: configuring x")), None);
    }
}
