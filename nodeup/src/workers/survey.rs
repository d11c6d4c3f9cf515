//! Reads the slots from the cloud. What was known and is not listed is asked for by id.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nodeup_bundle::{FIRST_CLUSTER_SLOT, SlotState};

use super::cloud::{FloatingIp, Port};
use super::marks::{name_in, slot_in, slot_name};
use super::sync::locked;
use super::{Leader, Permit, Server, Slot, View};

const INTERVAL: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Survey {
    slots: BTreeMap<String, Slot>,
    control_planes: Vec<Server>,
    portless: BTreeMap<String, Server>,
    /// What a request has made that was long given up, and that was never put to use.
    stray_ports: Vec<(String, Port)>,
    stray_servers: Vec<(String, Server)>,
}

impl Survey {
    /// All that is given carries the cluster's mark, but for the floating IPs.
    fn of(known: &View, mut ports: Vec<Port>, servers: Vec<Server>, ips: &[FloatingIp]) -> Self {
        let (workers, mut found) = (&known.workers, Self::default());
        let known_ports = known.slots.values().flat_map(Slot::ports).map(|port| &port.id);
        let known_ports = BTreeSet::from_iter(known_ports);
        // Of two ports with one name the first stays, and a slot's own precedes its further ones.
        ports.sort_by_cached_key(|port| {
            let is_further = name_in(&workers.mark, &port.description).map(|it| it.contains('/'));
            (
                is_further,
                port.device_id.is_empty(),
                !known_ports.contains(&port.id),
                port.id.clone(),
            )
        });
        let mut names = BTreeSet::new();
        for port in ports {
            let name = name_in(&workers.mark, &port.description).unwrap_or_default().to_owned();
            let Some((group, number)) = slot_in(&name) else { continue };
            let (slot, is_ours) = (slot_name(group, number), number >= FIRST_CLUSTER_SLOT);
            let is_unfinished = matches!(
                SlotState::read(&port.description),
                Some((SlotState::Building | SlotState::Failed | SlotState::Leaving, _))
            );
            if !names.insert(name.clone()) {
                if is_ours && port.device_id.is_empty() && (is_unfinished || name != slot) {
                    found.stray_ports.push((slot, port));
                }
            } else if name != slot {
                found.slots.entry(slot).and_modify(|slot| slot.further_ports.push(port));
            } else if workers.groups.contains_key(group) || is_unfinished {
                found.slots.insert(slot, Slot::new(group, number, port, workers));
            }
        }
        for ip in ips {
            let name = name_in(&workers.mark, &ip.description).unwrap_or_default();
            let is_its = |slot: &&mut Slot| {
                ip.port_id.as_ref() == Some(&slot.port.id)
                    || (slot.name == name && slot.floating_ip.is_none())
            };
            if let Some(slot) = found.slots.values_mut().find(is_its) {
                slot.floating_ip = Some(ip.clone());
            }
        }
        servers.into_iter().for_each(|server| found.place(known, server));
        found
    }

    fn place(&mut self, known: &View, server: Server) {
        let name = name_in(&known.workers.mark, server.mark()).unwrap_or_default().to_owned();
        let Some((group, number)) = slot_in(&name) else { return };
        let Some(slot) = self.slots.get_mut(&name) else {
            let has_failed = server.status == "ERROR" && server.launched_at.is_none();
            if server.is_control_plane() {
                self.control_planes.push(server);
            } else if has_failed && number >= FIRST_CLUSTER_SLOT {
                self.stray_servers.push((name, server));
            } else if known.workers.groups.contains_key(group) {
                self.portless.insert(name, server);
            }
            return;
        };
        let holds_port = |it: &Server| slot.port.device_id == it.id;
        let rank = |it: &Server| (holds_port(it), !it.is_deleting(), it.status != "ERROR");
        let (kept, other) = match slot.server.clone() {
            Some(first) if rank(&first) >= rank(&server) => (first, Some(server)),
            first => (server, first),
        };
        // Until one of the two has the port, either may be the one that gets it.
        let has_lost = |it: &Server| holds_port(&kept) || it.status == "ERROR";
        let stray = other.filter(|it| it.launched_at.is_none() && has_lost(it));
        self.stray_servers.extend(stray.map(|it| (name, it)));
        slot.fill(Some(kept));
    }
}

impl Leader {
    pub(super) fn survey(&self) -> Result<()> {
        self.survey_since(Instant::now())
    }

    /// Surveys, unless one has begun since `time`. So threads that ask at once share one.
    pub(super) fn survey_since(&self, time: Instant) -> Result<()> {
        self.survey_if(|started, _| started < time)
    }

    /// Surveys if an update has been applied since the last time.
    pub(super) fn survey_after_update(&self) -> Result<()> {
        self.survey_if(|_, revision| revision != self.view().revision)
    }

    /// Finds out what has become of the writes that had no answer.
    pub(super) fn settle_doubts(&self) -> Result<()> {
        self.cloud.doubted_at().map_or(Ok(()), |time| self.survey_since(time))
    }

    pub(super) fn watch_cloud(&self) -> Result<()> {
        self.settle_doubts()?;
        self.survey_after_update()?;
        self.survey_if(|started, _| started.elapsed() >= INTERVAL)?;
        for slot in self.view().portless.keys() {
            let message =
                format!("the port of {slot} is gone; run `kopstack update cluster --yes`");
            self.events.warning(Some(slot), "PortMissing", message);
        }
        Ok(())
    }

    fn survey_if(&self, is_due: impl Fn(Instant, u64) -> bool) -> Result<()> {
        let is_due =
            || locked(&self.surveyed).is_none_or(|(when, revision)| is_due(when, revision));
        // Whoever needs none does not wait for one that is under way.
        let Some(_surveying) = is_due().then(|| locked(&self.surveying)).filter(|_| is_due())
        else {
            return Ok(());
        };
        let (started, known) = (Instant::now(), self.view());
        let found = self.read_cloud(&known);
        self.edit(|view| view.is_cloud_known = found.is_ok());
        let Survey { mut slots, control_planes, portless, stray_ports, stray_servers } = found?;
        self.edit(|view| {
            let is_newer = |name: &str| self.note(name, |it| it.edited >= Some(started));
            slots.retain(|name, _| !is_newer(name));
            slots.extend(view.slots.extract_if(.., |name, _| is_newer(name)));
            view.portless = portless;
            view.portless.retain(|name, _| !is_newer(name));
            self.keep_notes(|name, notes| {
                slots.contains_key(name) || notes.edited >= Some(started)
            });
            (view.slots, view.control_planes) = (slots, control_planes);
        });
        *locked(&self.surveyed) = Some((started, known.revision));
        self.remove_strays(&stray_ports, &stray_servers);
        Ok(())
    }

    fn read_cloud(&self, known: &View) -> Result<Survey> {
        let (cloud, workers) = (&self.cloud, &known.workers);
        let is_ours = |text: &str| name_in(&workers.mark, text).is_some();
        let mut ports = cloud.ports()?;
        ensure!(
            ports.iter().any(|port| is_ours(&port.description)),
            "Neutron lists none of the cluster's ports"
        );
        let known_ports = known.slots.values().flat_map(Slot::ports).map(|port| &*port.id);
        complete(&mut ports, |it| &it.id, known_ports, |id| cloud.port(id))?;
        ports.retain(|port| is_ours(&port.description));

        let mut servers = cloud.servers()?;
        let known_servers = known.slots.values().filter_map(|slot| slot.server.as_ref());
        let known_servers = known_servers.chain(known.portless.values()).map(|it| &*it.id);
        let expected = known_servers.chain(ports.iter().filter_map(Port::server));
        complete(&mut servers, |it| &it.id, expected, |id| cloud.server(id))?;
        // Of a cell that is down, Nova shows little more than the ids.
        let blank = servers.extract_if(.., |it| it.status == "UNKNOWN" && it.mark().is_empty());
        let blank = BTreeSet::from_iter(blank.map(|it| it.id));
        ensure!(
            !ports.iter().any(|port| blank.contains(&port.device_id)),
            "Nova cannot tell the state of some of the cluster's servers"
        );
        servers.retain(|server| is_ours(server.mark()));

        let may_have_ips = workers.groups.values().any(|group| {
            let placements = group.template.as_ref().map(|it| &it.placements);
            placements.is_none_or(|all| all.iter().any(|it| it.floating_ip.is_some()))
        });
        let mut ips = if may_have_ips { cloud.floating_ips(None)? } else { Vec::new() };
        let known_ips = known.slots.values().filter_map(|it| Some(&*it.floating_ip.as_ref()?.id));
        complete(&mut ips, |it| &it.id, known_ips, |id| cloud.floating_ip(id))?;
        Ok(Survey::of(known, ports, servers, &ips))
    }

    fn remove_strays(&self, ports: &[(String, Port)], servers: &[(String, Server)]) {
        if self.view().permit == Permit::Nothing {
            return;
        }
        let ports = ports.iter().map(|(slot, it)| (slot, "port", self.cloud.delete_port(&it.id)));
        let servers = servers.iter().filter(|(_, it)| !it.is_deleting());
        let servers = servers.map(|(slot, it)| (slot, "server", self.cloud.delete_server(it)));
        for (slot, kind, outcome) in ports.chain(servers) {
            let what = format!("a {kind} too many that a late request made for {slot}");
            match outcome {
                Ok(()) => self.events.normal(Some(slot), "Removed", format!("deleted {what}")),
                Err(error) => self.events.warning(
                    Some(slot),
                    "Stuck",
                    format!("cannot delete {what}: {error}"),
                ),
            }
        }
    }

    /// Reads the slot's port and server by id. `None` if the port is gone.
    pub fn look_at(&self, slot: &str) -> Result<Option<Slot>> {
        let _turn = self.turns.take(slot);
        self.read_slot(slot)
    }

    /// The caller has the slot's turn.
    pub(super) fn read_slot(&self, name: &str) -> Result<Option<Slot>> {
        let Ok(known) = self.slot(name) else { return Ok(None) };
        let workers = self.workers();
        let is_its = |text: &str| name_in(&workers.mark, text) == Some(name);
        let Some(port) = self.cloud.port(&known.port.id)?.filter(|it| is_its(&it.description))
        else {
            // A survey finds its server, if that is left.
            self.survey()?;
            return Ok(self.slot(name).ok());
        };
        let mut ids = Vec::from_iter(port.server());
        ids.extend(known.server.as_ref().map(|it| &*it.id));
        ids.dedup();
        let mut server = None;
        for id in ids {
            let found = if server.is_none() { self.cloud.server(id)? } else { None };
            let is_blank =
                found.as_ref().is_some_and(|it| it.mark().is_empty() && it.status == "UNKNOWN");
            ensure!(!is_blank, "Nova cannot tell the state of the server of {name}");
            server = server.or(found.filter(|it| is_its(it.mark())));
        }
        self.edit_slot(name, |slot| {
            slot.port = port;
            slot.read_state();
            slot.fill(server);
        });
        Ok(self.slot(name).ok())
    }
}

/// Adds to a listing those of the `expected` ids that it lacks, unless the service denies them.
fn complete<'a, T>(
    listed: &mut Vec<T>,
    id_of: impl Fn(&T) -> &String,
    expected: impl Iterator<Item = &'a str>,
    show: impl Fn(&str) -> Result<Option<T>>,
) -> Result<()> {
    let mut missing = BTreeSet::from_iter(expected);
    listed.iter().for_each(|item| _ = missing.remove(id_of(item).as_str()));
    for id in missing {
        listed.extend(show(id)?);
    }
    Ok(())
}
