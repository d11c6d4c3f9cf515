//! Small files from the web: manifests, channels and charts.

use std::io::Read;
use std::time::Duration;

use crate::error::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(60);
/// Far more than any manifest, and little enough to refuse a disk image or /dev/zero at once.
pub const MAX_BYTES: u64 = 16 << 20;

/// No error names the URL, which may be signed.
pub async fn get(url: &str) -> Result<Vec<u8>> {
    let read = async {
        let client = reqwest::Client::builder().timeout(TIMEOUT).build()?;
        let mut reply = client.get(url).send().await?.error_for_status()?;
        let mut bytes = Vec::new();
        while bytes.len() as u64 <= MAX_BYTES
            && let Some(chunk) = reply.chunk().await?
        {
            bytes.extend(chunk);
        }
        Ok(bytes)
    };
    within_limit(read.await.map_err(reqwest::Error::without_url)?)
}

pub fn read_within_limit(source: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    within_limit(bytes)
}

pub fn within_limit(bytes: Vec<u8>) -> Result<Vec<u8>> {
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Error::new(format!("it is larger than {} MiB", MAX_BYTES >> 20)));
    }
    Ok(bytes)
}
