//! Changing a balancer part by part, each when the balancer is ready for it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::tree::{Backend, Service};
use super::{Balancer, Tree, compare, explained, merged};
use crate::engine::{Context, Differences, Readiness};
use crate::error::{Error, Result};
use crate::openstack::ApiError;
use crate::openstack::octavia::{self, Api, BALANCER, InNeutron, LISTENER, MONITOR, Member, POOL};

pub struct Repairer<'a> {
    api: Api,
    id: &'a str,
    context: &'a Context<'a>,
    /// Whether the balancer is on its way out, so that its health no longer matters.
    doomed: bool,
}

impl<'a> Repairer<'a> {
    pub fn new(api: Api, id: &'a str, context: &'a Context<'a>) -> Self {
        Self { api, id, context, doomed: false }
    }

    async fn wait(
        &self,
        goal: &str,
        judge: impl Fn(Option<&str>) -> Result<Readiness>,
    ) -> Result<()> {
        let judge = |it: Option<&octavia::Balancer>| judge(it.map(|it| &*it.provisioning_status));
        match self.api {
            Api::Octavia => self.context.wait(self.id, goal, &judge).await.map(drop),
            Api::Neutron => {
                let judge = |it: Option<&InNeutron<_>>| judge(it.map(|it| &it.0));
                self.context.wait(self.id, goal, &judge).await.map(drop)
            }
        }
    }

    pub async fn settle(&self) -> Result<()> {
        let Self { api, id, doomed, .. } = *self;
        let judge = |status: Option<&str>| match status {
            Some("ACTIVE") => Ok(Readiness::Done),
            Some("ERROR") | None if doomed => Ok(Readiness::Done),
            Some("ERROR") => Err(Error::new(format!("{api} could not provide it (balancer {id})"))
                .hint("only the cloud's operator can see why; the next run tries again")),
            status => Ok(Readiness::still(status)),
        };
        self.wait("ready", judge).await
    }

    async fn step<T>(&self, change: impl Future<Output = Result<T, ApiError>>) -> Result<T> {
        let outcome = change.await.map_err(explained)?;
        self.settle().await?;
        Ok(outcome)
    }

    async fn create(&self, part: &str, fields: Value, more: Value) -> Result<String> {
        self.step(self.api.create(self.context.cloud, part, &merged(fields, more))).await
    }

    async fn update(&self, part: &str, id: &str, fields: Value) -> Result<()> {
        self.step(self.api.update(self.context.cloud, part, id, &fields)).await
    }

    async fn delete(&self, part: &str, id: &str) -> Result<()> {
        self.step(self.api.delete(self.context.cloud, part, id)).await
    }

    /// Deletes every listener and pool, but for those on the TCP ports to `keep`.
    async fn prune(&self, found: &Tree, keep: &BTreeSet<u16>) -> Result<()> {
        let (listeners, backends) = found.parts_but(keep);
        for listener in listeners {
            self.delete(LISTENER, &listener.id).await?;
        }
        for Backend { pool, monitor, .. } in backends {
            // Octavia's pools take their monitors along.
            if let (Api::Neutron, Some(monitor)) = (self.api, monitor) {
                self.delete(MONITOR, &monitor.id).await?;
            }
            self.delete(POOL, &pool.id).await?;
        }
        Ok(())
    }

    /// Returns when the balancer is gone. `parts` are those that do not go with it.
    pub async fn remove(self, parts: Option<&Tree>) -> Result<()> {
        let (api, id) = (self.api, self.id);
        let repairer = Self { doomed: true, ..self };
        if let Some(parts) = parts {
            repairer.settle().await?;
            repairer.prune(parts, &BTreeSet::new()).await?;
        }
        let delete = || api.delete(repairer.context.cloud, BALANCER, id);
        if let Err(error) = delete().await {
            // Busy, perhaps with an earlier try at this very delete.
            let Some(409) = error.status() else { return Err(error.into()) };
            repairer.settle().await?;
            delete().await.map_err(explained)?;
        }
        let judge = |status: Option<&str>| match status {
            None => Ok(Readiness::Done),
            Some("ERROR") => Err(Error::new(format!("{api} failed to (balancer {id})"))),
            status => Ok(Readiness::still(status)),
        };
        repairer.wait("gone", judge).await
    }

    pub async fn repair(
        &self,
        wanted: &Balancer,
        found: &Tree,
        differs: &Differences,
    ) -> Result<()> {
        let broken = found.balancer.provisioning_status == "ERROR";
        if differs.at(compare::STATUS) && !broken {
            self.settle().await?;
        }
        if differs.at(compare::WHOLE) || broken {
            let fields = json!({ "name": wanted.label, "admin_state_up": true });
            self.update(BALANCER, self.id, fields).await?;
        }
        self.prune(found, &wanted.ports).await?;
        for &port in &wanted.ports {
            let differs = |part: &str| differs.at(&compare::field(port, part));
            match found.services.get(&port) {
                None => self.add_service(wanted, port).await?,
                Some(Service { listener, backend: None }) => {
                    let link = json!({ "default_pool_id": self.add_backend(wanted, port).await? });
                    self.update(LISTENER, &listener.id, merged(wanted.listener(port), link))
                        .await?;
                }
                Some(Service { listener, backend: Some(backend) }) => {
                    // The listener comes first: a change of the pool would mark it ACTIVE without
                    // opening its port.
                    if differs(compare::LISTENER) {
                        self.update(LISTENER, &listener.id, wanted.listener(port)).await?;
                    }
                    self.repair_backend(wanted, port, backend, differs).await?;
                }
            }
        }
        Ok(())
    }

    pub async fn add_service(&self, wanted: &Balancer, port: u16) -> Result<()> {
        let pool = self.add_backend(wanted, port).await?;
        let place = json!({ "loadbalancer_id": self.id, "default_pool_id": pool });
        self.create(LISTENER, wanted.new_listener(port), place).await.map(drop)
    }

    /// Returns the pool's id.
    async fn add_backend(&self, wanted: &Balancer, port: u16) -> Result<String> {
        let place = json!({ "loadbalancer_id": self.id, "protocol": "TCP" });
        let pool = self.create(POOL, wanted.pool(port), place).await?;
        self.set_members(&pool, &[], wanted.member_list(port, self.context)?).await?;
        self.add_monitor(wanted, port, &pool).await?;
        Ok(pool)
    }

    async fn repair_backend(
        &self,
        wanted: &Balancer,
        port: u16,
        Backend { pool, members, monitor }: &Backend,
        differs: impl Fn(&str) -> bool,
    ) -> Result<()> {
        if differs(compare::POOL) {
            self.update(POOL, &pool.id, wanted.pool(port)).await?;
        }
        if differs(compare::MEMBERS) {
            self.set_members(&pool.id, members, wanted.member_list(port, self.context)?).await?;
        }
        match monitor {
            Some(monitor) if differs(compare::MONITOR_TYPE) => {
                self.delete(MONITOR, &monitor.id).await?;
                self.add_monitor(wanted, port, &pool.id).await?;
            }
            Some(monitor) if differs(compare::MONITOR) => {
                self.update(MONITOR, &monitor.id, wanted.monitor(port)).await?;
            }
            Some(_) => {}
            None => self.add_monitor(wanted, port, &pool.id).await?,
        }
        Ok(())
    }

    async fn add_monitor(&self, wanted: &Balancer, port: u16, pool: &str) -> Result<()> {
        let place = json!({ "pool_id": pool, "type": "TCP" });
        self.create(MONITOR, wanted.monitor(port), place).await.map(drop)
    }

    pub async fn set_members(
        &self,
        pool: &str,
        found: &[Member],
        mut wanted: Vec<Value>,
    ) -> Result<()> {
        let cloud = self.context.cloud;
        if self.api == Api::Octavia {
            return self.step(octavia::set_members(cloud, pool, &wanted)).await;
        }
        let members = octavia::members_of(pool);
        for member in found {
            let is_it = |it: &mut Value| {
                it["address"] == json!(member.address)
                    && it["protocol_port"] == member.protocol_port
                    && it["admin_state_up"] == member.admin_state_up
                    && it["weight"] == member.weight
            };
            if wanted.extract_if(.., is_it).next().is_none() {
                self.delete(&members, &member.id).await?;
            }
        }
        for member in wanted {
            self.create(&members, member, Value::Null).await?;
        }
        Ok(())
    }
}
