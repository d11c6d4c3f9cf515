//! Downloads a file, and keeps it only if its checksum is right.

use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use aws_lc_rs::digest::{self, SHA256};
use nodeup_bundle::{Checksum, Download};
use ureq::http::Request;

use crate::files;
use crate::http::Client;

pub fn to_file(client: &Client, download: &Download, path: &Path, mode: u32) -> Result<()> {
    let expected = match &download.checksum {
        Checksum::Sha256(hash) => hash.clone(),
        Checksum::File(url) => download
            .hash_in(&client.get(url)?)
            .with_context(|| format!("{url} holds no checksum for {}", download.file_name()))?,
    };
    let reply = client.call(Request::get(&download.url).body(())?)?;
    files::replace(path, mode, |file| {
        let found = copy_and_hash(reply.into_body().into_reader(), file)?;
        ensure!(
            found.eq_ignore_ascii_case(&expected),
            "{} has SHA-256 {found}, not {expected}",
            download.url
        );
        Ok(())
    })
}

/// Returns the SHA-256 of what was copied.
pub fn copy_and_hash(mut from: impl Read, to: &mut impl Write) -> Result<String> {
    let mut hash = digest::Context::new(&SHA256);
    let mut buffer = vec![0; 1 << 17];
    loop {
        let length = from.read(&mut buffer).context("the download broke off")?;
        if length == 0 {
            return Ok(hex::encode(hash.finish()));
        }
        hash.update(&buffer[..length]);
        to.write_all(&buffer[..length])?;
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::net::TcpListener;

    use nodeup_bundle::sha256;

    use super::*;

    #[test]
    fn only_a_download_with_the_right_hash_is_kept() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/tool", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                let reply = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 4\r\n\r\nbody";
                stream.write_all(reply.as_bytes()).unwrap();
            }
        });
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("tool");
        let client = Client::public(&Default::default()).unwrap();
        let fetch = |content: &[u8]| {
            let download =
                Download { url: url.clone(), checksum: Checksum::Sha256(sha256(content)) };
            to_file(&client, &download, &path, 0o755)
        };
        assert!(format!("{:#}", fetch(b"other").unwrap_err()).contains("has SHA-256"));
        assert!(!path.exists());
        fetch(b"body").unwrap();
        assert!(files::is_current(&path, b"body", 0o755));
    }
}
