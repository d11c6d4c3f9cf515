//! Tries the workers' own way to the API. If that is broken, it is not their fault that they seem down.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ureq::http::Request;

use crate::endpoints;
use crate::http::Client;
use crate::workers::{Config, Leader};

const INTERVAL: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(5);

/// When it last tried, and whether an address answered.
#[derive(Default)]
pub struct Probe(Option<(Instant, bool)>);

impl Probe {
    pub fn can_reach_api(&self) -> bool {
        self.0.is_none_or(|(_, answered)| answered)
    }

    /// Asks nothing while every worker is Ready.
    pub fn run(&mut self, leader: &Leader) {
        let view = leader.view();
        let mut filled = view.slots.values().filter(|slot| slot.server.is_some());
        if filled.all(|slot| view.node_of(slot).is_some_and(|node| node.is_ready)) {
            self.0 = None;
        } else if self.0.is_none_or(|(tried, _)| tried.elapsed() >= INTERVAL) {
            // A kubelet, too, goes on to the next address.
            let mut addresses = view.workers.api_addresses.iter();
            let answered = addresses.any(|address| ask(leader.config, *address).is_ok());
            self.0 = Some((Instant::now(), answered));
        }
    }
}

/// Over a new connection, since an old one outlives a firewall rule that is missing.
fn ask(config: &Config, address: IpAddr) -> Result<()> {
    let port = url::Url::parse(&config.api_url)?.port_or_known_default().context("no port")?;
    let request = Request::get(endpoints::url(address, port) + "/readyz").body(())?;
    Client::mutual(&config.ca, &config.keys.admin)?.call_within(request, TIMEOUT).map(drop)
}
