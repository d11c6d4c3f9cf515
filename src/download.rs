//! Small files from the web: manifests, channels and charts.

use std::io::Read;
use std::time::Duration;

use url::{Position, Url};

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

/// A URL less its password and its query, where a signature would be. Other text stays as it is.
pub fn public_part(source: &str) -> String {
    match Url::parse(source) {
        Ok(url) if url.has_host() => {
            format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
        }
        _ => source.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::public_part;

    #[test]
    fn a_url_is_named_without_its_secrets() {
        assert_eq!(public_part("https://me:pw@h.example/a.yaml?sig=1"), "https://h.example/a.yaml");
        for plain in ["swift://kops/a.yaml", "file:///a.yaml", "a?.yaml"] {
            assert_eq!(public_part(plain), plain);
        }
    }
}
