//! Many of Swift's objects in one request. A cloud without the bulk middleware takes these for
//! writes that change nothing, so each call says whether it did the whole job.

use std::io;
use std::time::Duration;

use serde::Deserialize;

use super::Service::ObjectStore;
use super::swift::Container;
use super::{ApiError, Request};

/// Swift deletes two at a time, and the request has a deadline.
const MOST_DELETES: usize = 200;
/// What a tar header holds of a name. RGW reads no more, and stores the object under that part.
const LONGEST_NAME: usize = 100;

/// The body of a bulk reply, whose HTTP status is 200 even after a failure.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Report {
    #[serde(rename = "Number Files Created")]
    created: usize,
    #[serde(rename = "Number Deleted")]
    deleted: usize,
    #[serde(rename = "Number Not Found")]
    not_found: usize,
}

impl Container {
    /// The name under which RGW stores this object from an archive, if that is not its own.
    pub fn cut_name(name: &str) -> Option<&str> {
        name.get(..LONGEST_NAME).filter(|cut| *cut != name)
    }

    /// Some stores ignore `lifetime` silently, so the caller must check it.
    pub async fn put_in_bulk(
        &self,
        objects: &[(String, Vec<u8>)],
        lifetime: Duration,
    ) -> Result<bool, ApiError> {
        if objects.iter().any(|(name, _)| name.len() > LONGEST_NAME) {
            return Ok(false);
        }
        let Ok(archive) = archive(objects) else { return Ok(false) };
        let request = self.cloud.put(ObjectStore, &self.path).query("extract-archive", "tar");
        let request = request.header("x-delete-after", lifetime.as_secs()).bytes(archive.into());
        Ok(report(request).await?.created == objects.len())
    }

    pub async fn delete_in_bulk(&self, names: &[String]) -> Result<bool, ApiError> {
        for names in names.chunks(MOST_DELETES) {
            let lines: String = names.iter().map(|name| self.object_path(name) + "\n").collect();
            let request = self.cloud.post(ObjectStore, "").query("bulk-delete", true).idempotent();
            let request = request.header("content-type", "text/plain").bytes(lines.into());
            let Report { deleted, not_found, .. } = report(request).await?;
            if deleted.saturating_add(not_found) != names.len() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

async fn report(request: Request) -> Result<Report, ApiError> {
    match request.send().await {
        Ok(reply) => Ok(reply.parse().unwrap_or_default()),
        Err(error) if matches!(error.status(), Some(400..=499 | 501)) => Ok(Report::default()),
        Err(error) => Err(error),
    }
}

fn archive(objects: &[(String, Vec<u8>)]) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in objects {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::Regular);
        header.set_mode(0o600);
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, name, content.as_slice())?;
    }
    archive.into_inner()
}
