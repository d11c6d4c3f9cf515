//! Downloads the bundle that the ticket in user data points to, and deletes it from the store.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result, ensure};
use nodeup_bundle::{Bundle, TICKET_PATH, Ticket, decode};
use ureq::http::Request;

use crate::http::{self, Client};
use crate::{clock, files, join, log, paths};

pub fn fetch_bundle() -> Result<Bundle> {
    fs::set_permissions(paths::STATE, Permissions::from_mode(0o700))
        .with_context(|| format!("cannot protect {}", paths::STATE))?;
    let path = format!("{}/bundle.json", paths::STATE);
    let ticket = files::read(TICKET_PATH)?.map(|bytes| decode::<Ticket>(&bytes));
    let ticket = ticket.transpose().context("cannot read the ticket")?;
    let bundle = match files::read(&path)? {
        Some(bundle) => bundle,
        None => {
            let bundle = fetch(ticket.as_ref().context("user data left no ticket")?)?;
            files::write(&path, &bundle, 0o600)?;
            bundle
        }
    };
    if let Some(ticket) = ticket {
        if let Err(error) = discard(&ticket) {
            log::info(format_args!("the bundle stays in the store until it expires: {error:#}"));
        }
        fs::remove_file(TICKET_PATH).context("cannot remove the ticket")?;
    }
    decode(&bundle).context("cannot read the bundle")
}

fn fetch(ticket: &Ticket) -> Result<Vec<u8>> {
    log::once("fetching this server's bundle");
    let request = Request::get(&ticket.bundle_url).body(())?;
    let reply =
        Client::cloud(&ticket.egress)?.call(request).map_err(|error| {
            match http::status_of(&error) {
                Some(401 | 403 | 404) => error.context(log::Permanent(format!(
                    "the ticket in user data has expired or was used; {}",
                    join::REPLACE
                ))),
                _ => error.context("cannot reach the state store"),
            }
        })?;
    if let Some(date) = reply.headers().get("date") {
        clock::note_store_time(date.as_bytes());
    }
    let bundle = http::read(reply)?;
    ensure!(
        nodeup_bundle::sha256(&bundle) == ticket.bundle_sha256,
        "the bundle in the store is not the one that was made for this server"
    );
    Ok(bundle)
}

fn discard(ticket: &Ticket) -> Result<()> {
    let reply = Client::cloud(&ticket.egress)?.call(Request::delete(&ticket.discard_url).body(())?);
    http::unless_status(404, reply).map(drop)
}
