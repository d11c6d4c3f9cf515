//! Fills a slot with a server from its group's template, one step at a time.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use nodeup_bundle::user_data;
use nodeup_bundle::workers::{ADDRESS_KEY, MARK_KEY, NAME_KEY, Placement, Template};
use nodeup_bundle::{SUFFIX_LENGTH, SlotState, stem};
use serde_json::{Value, json};

use super::cloud::leaves_doubt;
use super::grow::{NO_TEMPLATE, numbered};
use super::marks::name_in;
use super::{Leader, Permit, Refusal, Server, Slot};
use crate::{boot, http};

/// A create that had no answer may still take effect for about this long.
const LATE_CREATE: Duration = Duration::from_secs(60);
/// Nova's own late unbinding would hit the next server, so it gets this long to come first.
const LATE_UNBINDING: Duration = Duration::from_secs(10);

pub enum Progress {
    Waiting,
    /// The server runs, and the slot has its floating IP and its tags.
    Done,
    Refused(Refusal),
}

/// A DNS label that is new each time, because a Node's provider id can never change.
fn new_name(slot: &str) -> Result<String> {
    let mut random = [0; SUFFIX_LENGTH];
    aws_lc_rs::rand::fill(&mut random).ok().context("no random numbers are to be had")?;
    let digits = random.iter().filter_map(|byte| char::from_digit(u32::from(*byte) % 36, 36));
    Ok(format!("{}-{}", stem(slot), String::from_iter(digits)))
}

/// All the tags that a resource should have, if it lacks some.
fn with_tags(found: &[String], wanted: &[String]) -> Option<Vec<String>> {
    let missing = Vec::from_iter(wanted.iter().filter(|tag| !found.contains(tag)).cloned());
    (!missing.is_empty()).then(|| [found, &missing].concat())
}

impl Leader {
    /// Takes one step towards a running server in the slot, and leaves its state alone.
    pub fn refill(&self, slot: &str) -> Result<Progress> {
        let _turn = self.turns.take(slot);
        self.settle_doubts()?;
        self.fill(&self.read_slot(slot)?.with_context(|| format!("{slot} is gone"))?)
    }

    /// The caller has the slot's turn.
    pub(super) fn fill(&self, slot: &Slot) -> Result<Progress> {
        let outcome = match &slot.server {
            None => self.launch(slot).map(|()| Progress::Waiting),
            Some(server) => self.finish(slot, server),
        };
        outcome.or_else(|error| error.downcast().map(Progress::Refused))
    }

    fn launch(&self, slot: &Slot) -> Result<()> {
        let name = &*slot.name;
        let is_new = self.note(name, |notes| std::mem::take(&mut notes.is_new));
        if !is_new && !self.may_launch(slot)? {
            return Ok(());
        }
        let (revision, workers, slot) = {
            let view = self.view();
            (view.revision, Arc::clone(&view.workers), self.slot(name)?)
        };
        let (template, placement) = slot.placement(&workers).ok_or(Refusal::new(NO_TEMPLATE))?;
        let ports = self.ports_for(&slot, placement)?;
        let body = self.server_body(&slot, (template, placement), revision, &ports)?;
        let create = || self.cloud.create_server(&body, &template.microversion);
        let says = |error: &anyhow::Error, words: &str| {
            matches!(http::status_of(error), Some(400 | 409)) && error.to_string().contains(words)
        };
        let known = template.key_pair.as_ref().filter(|it| it.public_key.is_some());
        let outcome = match (create(), known) {
            // A key pair belongs to one user, and ours may not be the one who made the cluster.
            (Err(error), Some(key_pair)) if says(&error, "key_name") => {
                self.cloud.import_key_pair(key_pair)?;
                create()
            }
            (outcome, _) => outcome,
        };
        let unanswered = outcome.as_ref().is_err_and(leaves_doubt).then(Instant::now);
        self.note(name, |notes| notes.unanswered = unanswered);
        let server = match outcome {
            // Nova may say so a moment after Neutron has let go.
            Err(error) if says(&error, "in use") => bail!("{error}"),
            outcome => outcome?,
        };
        let message = format!("creating server {} for {name}", server.node_name());
        self.edit_slot(name, |slot| slot.fill(Some(server)));
        self.events.normal(Some(name), "Creating", message);
        self.bind_floating_ip(&slot, placement)
    }

    /// Nova binds the port only some way into a build, and until then takes a second server for it.
    /// So the cloud is surveyed first, and a create that had no answer is given time to show.
    fn may_launch(&self, Slot { name, state, .. }: &Slot) -> Result<bool> {
        let asked = Instant::now();
        let permit = self.permit();
        // A command may be replacing the server of any slot but one that is building.
        if permit == Permit::Nothing
            || (permit == Permit::Growth && *state != Some(SlotState::Building))
        {
            return Ok(false);
        }
        self.survey_since(asked)?;
        let slot = self.slot(name)?;
        let may_show =
            self.note(name, |it| it.unanswered.is_some_and(|it| asked < it + LATE_CREATE));
        Ok(slot.state == *state && slot.server.is_none() && !may_show && self.free_ports(&slot)?)
    }

    /// Returns whether they are free. Nova lets go some seconds after a delete, and at times never.
    fn free_ports(&self, slot: &Slot) -> Result<bool> {
        let held = Vec::from_iter(slot.ports().filter(|port| !port.device_id.is_empty()));
        let since = self.note(&slot.name, |notes| {
            notes.held_since =
                (!held.is_empty()).then(|| notes.held_since.unwrap_or_else(Instant::now));
            notes.held_since
        });
        for port in held.iter().filter(|_| since.is_some_and(|it| it.elapsed() > LATE_UNBINDING)) {
            if port.server().is_none() || self.cloud.server(&port.device_id)?.is_some() {
                let (id, holder) = (&port.id, &port.device_id);
                bail!(Refusal::new(format!("its port {id} is held by {holder}; detach it")));
            }
            self.cloud.update_port(&port.id, &json!({"device_id": "", "device_owner": ""}))?;
        }
        Ok(held.is_empty())
    }

    /// The ids of the ports, in the template's order. Those that are missing are made.
    fn ports_for(&self, slot: &Slot, placement: &Placement) -> Result<Vec<String>> {
        let (mark, mut ids) = (&self.workers().mark, vec![slot.port.id.clone()]);
        for body in placement.ports.iter().skip(1).map(|body| numbered(body, slot.number)) {
            let name = name_in(mark, body["description"].as_str().unwrap_or_default());
            match slot.further_ports.iter().find(|it| name_in(mark, &it.description) == name) {
                Some(port) => ids.push(port.id.clone()),
                None => {
                    let made = self.cloud.create_ports(&[body])?;
                    ids.extend(made.iter().map(|port| port.id.clone()));
                    self.edit_slot(&slot.name, |slot| {
                        slot.further_ports.retain(|it| made.iter().all(|new| new.id != it.id));
                        slot.further_ports.extend(made);
                    });
                }
            }
        }
        Ok(ids)
    }

    fn server_body(
        &self,
        slot: &Slot,
        (template, placement): (&Template, &Placement),
        revision: u64,
        ports: &[String],
    ) -> Result<Value> {
        let name = new_name(&slot.name)?;
        let address = slot.port.address().ok_or(Refusal::new("its port has no IPv4 address"))?;
        let claim =
            boot::Claim { name: name.clone(), address, group: slot.group.clone(), revision };
        let token = boot::token(&self.config.keys.signing_key, &claim, Timestamp::now())?;
        let mut server = template.server.clone();
        let own = [
            (MARK_KEY, self.mark_of(&slot.name)),
            (NAME_KEY, name.clone()),
            (ADDRESS_KEY, address.to_string()),
        ];
        let placed = placement.metadata.iter().map(|(key, value)| (&**key, value.clone()));
        placed.chain(own).for_each(|(key, value)| server["metadata"][key] = json!(value));
        server["name"] = json!(name);
        server["availability_zone"] = json!(placement.zone);
        if let Some(key_pair) = &template.key_pair {
            server["key_name"] = json!(key_pair.name);
        }
        server["networks"] = ports.iter().map(|id| json!({"port": id})).collect();
        server["user_data"] = json!(user_data::encode(&template.user_data.join(&token))?);
        Ok(json!({"server": server, "os:scheduler_hints": {"group": template.server_group}}))
    }

    /// Neutron gives a port no second one, so a create that is repeated makes no duplicate.
    fn bind_floating_ip(&self, slot: &Slot, placement: &Placement) -> Result<()> {
        let Some(body) = &placement.floating_ip else { return Ok(()) };
        let port_id = Some(slot.port.id.clone());
        let mut ip = match slot.floating_ip.clone() {
            Some(ip) if ip.port_id.is_some() => return Ok(()),
            Some(ip) => {
                self.cloud.update_floating_ip(&ip.id, &json!({"port_id": port_id})).map(|()| ip)?
            }
            None => {
                let mut body = numbered(body, slot.number);
                body["port_id"] = json!(port_id);
                self.cloud.create_floating_ip(&body).or_else(|error| {
                    let is_conflict = http::status_of(&error) == Some(409);
                    let mark = self.mark_of(&slot.name);
                    let found =
                        if is_conflict { self.cloud.floating_ips(Some(&mark))? } else { vec![] };
                    found.into_iter().find(|ip| ip.port_id == port_id).ok_or(error)
                })?
            }
        };
        ip.port_id = port_id;
        self.edit_slot(&slot.name, |slot| slot.floating_ip = Some(ip));
        Ok(())
    }

    fn finish(&self, slot: &Slot, server: &Server) -> Result<Progress> {
        self.note(&slot.name, |notes| notes.unanswered = None);
        if server.is_deleting() || server.is_soft_deleted() {
            return self.cloud.delete_server(server).map(|()| Progress::Waiting);
        }
        if server.status == "ERROR" {
            return Ok(Progress::Refused(server.failure()));
        }
        let workers = self.workers();
        let placed = slot.placement(&workers);
        placed.map_or(Ok(()), |(_, placement)| self.bind_floating_ip(slot, placement))?;
        if server.status == "BUILD" {
            return Ok(Progress::Waiting);
        }
        let tags = placed.map_or(&[][..], |(template, _)| &template.tags);
        match self.tag(&self.slot(&slot.name)?, server, tags) {
            // A worker without tags still works, and the next update adds them.
            Err(error) if error.is::<Refusal>() => {
                let message = format!("cannot tag {}: {error}", slot.name);
                self.events.warning(Some(&slot.name), "NotTagged", message);
            }
            outcome => outcome?,
        }
        Ok(Progress::Done)
    }

    fn tag(&self, slot: &Slot, server: &Server, tags: &[String]) -> Result<()> {
        let mark = &self.workers().mark;
        let ip = slot.floating_ip.iter().filter(|ip| name_in(mark, &ip.description).is_some());
        let ip = ip.map(|ip| ("floatingips", &ip.id, &ip.tags));
        for (kind, id, found) in slot.ports().map(|it| ("ports", &it.id, &it.tags)).chain(ip) {
            with_tags(found, tags).map_or(Ok(()), |all| self.cloud.tag(kind, id, &all))?;
        }
        with_tags(&server.tags, tags).map_or(Ok(()), |all| self.cloud.tag_server(&server.id, &all))
    }
}
