//! Downloads the bundle that the ticket in user data points to: from the store, where it is then
//! deleted, or from a control plane if the cluster has made this server.

use std::fs::{self, Permissions};
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use nodeup_bundle::workers::{BOOT_PORT, BootTicket};
use nodeup_bundle::{Bundle, Sealed, TICKET_PATH, Ticket, decode};
use serde::Deserialize;
use ureq::Body;
use ureq::http::{Request, Response};

use crate::endpoints::{self, BUNDLE_URL_PATH};
use crate::http::{self, Client};
use crate::{clock, files, join, log, paths};

/// A control plane that is down does not answer at all, and the next one is waiting.
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Deserialize)]
#[serde(untagged)]
enum AnyTicket {
    Store(Ticket),
    ControlPlane(BootTicket),
}

pub fn fetch_bundle() -> Result<Bundle> {
    fs::set_permissions(paths::STATE, Permissions::from_mode(0o700))
        .with_context(|| format!("cannot protect {}", paths::STATE))?;
    let path = format!("{}/bundle.json", paths::STATE);
    let ticket = files::read(TICKET_PATH)?.map(|bytes| decode::<AnyTicket>(&bytes));
    let ticket = ticket.transpose().context("cannot read the ticket")?;
    let bundle = match files::read(&path)? {
        Some(bundle) => bundle,
        None => {
            let bundle = match ticket.as_ref().context("user data left no ticket")? {
                AnyTicket::Store(ticket) => fetch(ticket)?,
                AnyTicket::ControlPlane(ticket) => {
                    let addresses = ticket.control_planes.iter().map(|ip| (*ip, BOOT_PORT).into());
                    ask(ticket, &Vec::from_iter(addresses))?
                }
            };
            files::write(&path, &bundle, 0o600)?;
            bundle
        }
    };
    if let Some(ticket) = ticket {
        if let AnyTicket::Store(ticket) = ticket
            && let Err(error) = discard(&ticket)
        {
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
    let bundle = read(reply)?;
    ensure!(
        nodeup_bundle::sha256(&bundle) == ticket.bundle_sha256,
        "the bundle in the store is not the one that was made for this server"
    );
    ticket.bundle_key.open(Sealed::BUNDLE, &bundle).context("cannot open the bundle")
}

/// Asks each in turn. One may lag behind, or hold another CA key during a rotation.
pub fn ask(ticket: &BootTicket, control_planes: &[SocketAddr]) -> Result<Vec<u8>> {
    log::once("fetching this server's bundle from a control plane");
    let client = Client::trusting(&ticket.ca);
    let mut errors = Vec::new();
    for address in control_planes {
        let request = Request::get(endpoints::url(address.ip(), address.port()) + BUNDLE_URL_PATH);
        let request = request.header("Authorization", format!("Bearer {}", ticket.token));
        match client.call_within(request.body(())?, PATIENCE).and_then(read) {
            Ok(bundle) => return Ok(bundle),
            Err(error) => errors.push(error),
        }
    }
    let said = Vec::from_iter(errors.iter().map(|error| format!("{error:#}"))).join("; ");
    if errors.iter().all(|error| http::status_of(error) == Some(403)) {
        let cure = join::REPLACE;
        bail!(log::Permanent(format!("every control plane refuses this server ({said}); {cure}")));
    }
    if errors.iter().all(|error| http::status_of(error).is_none()) {
        bail!(
            "cannot reach a control plane on port {BOOT_PORT}, which must be open to workers: {said}"
        );
    }
    bail!("no control plane has this server's bundle yet: {said}")
}

fn read(reply: Response<Body>) -> Result<Vec<u8>> {
    if let Some(date) = reply.headers().get("date") {
        clock::note_store_time(date.as_bytes());
    }
    http::read(reply)
}

fn discard(ticket: &Ticket) -> Result<()> {
    let reply = Client::cloud(&ticket.egress)?.call(Request::delete(&ticket.discard_url).body(())?);
    http::unless_status(404, reply).map(drop)
}
