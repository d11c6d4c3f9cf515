//! Reads a whole list, however its service cuts it into pages.

use nodeup_bundle::catalog::marker_in;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::request::Fields;
use super::{ApiError, Request, Service};

/// Glance's pages hold 25 items and Designate's 20, unless asked for more. Some clouds allow no
/// more than this.
const LARGE_PAGE: usize = 500;
/// How often one listing starts a page again because its marker's item was deleted.
const MAX_STEPS_BACK: u32 = 50;

#[derive(Deserialize)]
struct Link {
    rel: String,
    href: String,
}

#[derive(Deserialize)]
struct Links {
    next: Option<String>,
}

impl Request {
    /// Every item under `key`. Only the marker is taken from a link: links may name a host that
    /// cannot be reached, and Octavia's drop the filters.
    pub async fn list<T: DeserializeOwned>(mut self, key: &str) -> Result<Vec<T>, ApiError> {
        if key == "server_groups" {
            return self.list_by_offset(key).await;
        }
        let has_limit = self.query.iter().any(|(name, _)| name == "limit");
        if matches!(self.service, Service::Image | Service::Dns) && !has_limit {
            self = self.query("limit", LARGE_PAGE);
        }
        // For each page read: the marker that follows it, and how many items came before it.
        let mut trail: Vec<(String, usize)> = Vec::new();
        let (mut items, mut steps_back) = (Vec::new(), 0);
        loop {
            let request = match trail.last() {
                Some((marker, _)) => self.clone().query("marker", marker),
                None => self.clone(),
            };
            let reply = match request.send().await {
                Ok(reply) => reply,
                Err(error) => {
                    // The marker's item was deleted meanwhile: read its page again.
                    let is_gone = matches!(error.status(), Some(400 | 404));
                    let last = trail.pop().filter(|_| is_gone && steps_back < MAX_STEPS_BACK);
                    items.truncate(last.ok_or(error)?.1);
                    steps_back += 1;
                    continue;
                }
            };
            let fields = Fields::of(&reply)?;
            let page: Vec<T> = fields.required(key)?;
            let Some(link) = next_link(self.service, &fields, key)?.filter(|_| !page.is_empty())
            else {
                items.extend(page);
                return Ok(items);
            };
            let marker =
                marker_in(&link).ok_or_else(|| reply.unexpected("its next link has no marker"))?;
            if trail.iter().any(|(seen, _)| *seen == marker) {
                // The marker was ignored, and this page is one that we have.
                return Ok(items);
            }
            trail.push((marker, items.len()));
            items.extend(page);
        }
    }

    /// Nova's server groups have no links, and the page size is the operator's secret:
    /// only an empty page, or one shorter than the last, shows the end.
    async fn list_by_offset<T: DeserializeOwned>(self, key: &str) -> Result<Vec<T>, ApiError> {
        let (mut items, mut previous) = (Vec::new(), None);
        let mut page_size = 1;
        loop {
            let reply = self.clone().query("offset", items.len()).send().await?;
            if previous.as_deref() == Some(reply.body()) {
                return Ok(items);
            }
            let page: Vec<T> = Fields::of(&reply)?.required(key)?;
            let is_last = page.len() < page_size;
            page_size = page.len();
            items.extend(page);
            if is_last {
                return Ok(items);
            }
            previous = Some(reply.body().to_vec());
        }
    }
}

fn next_link(service: Service, fields: &Fields, key: &str) -> Result<Option<String>, ApiError> {
    Ok(match service {
        Service::Image => fields.optional("next")?,
        Service::Dns | Service::Identity => {
            fields.optional::<Links>("links")?.and_then(|links| links.next)
        }
        _ => {
            let links: Vec<Link> = fields.optional(&format!("{key}_links"))?.unwrap_or_default();
            links.into_iter().find(|link| link.rel == "next").map(|link| link.href)
        }
    })
}
