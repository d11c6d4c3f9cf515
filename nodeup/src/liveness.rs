//! The API server's liveness probe, which the kubelet runs inside its container.
//!
//! The kubelet's own HTTP probes are anonymous, and Kubernetes cannot let those in for every
//! version and every way to authenticate. Asking through the nodeup service would get the API
//! server killed whenever that is stopped.

use std::fs;
use std::io::ErrorKind;

use anyhow::{Context, Result};

use crate::http::{self, Client};
use crate::{endpoints, paths};

pub fn run() -> Result<()> {
    let read = |path| fs::read_to_string(path).with_context(|| format!("cannot read {path}"));
    ask(
        &Client::mutual(&read(paths::CA)?, &read(paths::LIVENESS_IDENTITY)?)?,
        &endpoints::local_api(),
    )
}

/// Fails only for what a restart may cure: not for etcd, a refusal or a certificate.
fn ask(client: &Client, server: &str) -> Result<()> {
    let Err(error) = client.get(&format!("{server}/livez?exclude=etcd")) else { return Ok(()) };
    let is_refusal = http::status_of(&error).is_some_and(|status| status < 500);
    let is_distrust = match error.downcast_ref() {
        Some(ureq::Error::Io(error)) => error.kind() == ErrorKind::InvalidData,
        other => matches!(other, Some(ureq::Error::Rustls(_))),
    };
    if is_refusal || is_distrust { Ok(()) } else { Err(error) }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::thread;

    use super::*;

    #[test]
    fn only_silence_and_failed_checks_count_as_death() {
        let client = Client::public(&Default::default()).unwrap();
        for (status, is_alive) in [
            (Some(200), true),
            (Some(401), true),
            (Some(429), true),
            (Some(500), false),
            (None, false),
        ] {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let url = format!("http://{}", listener.local_addr().unwrap());
            let server = thread::spawn(move || {
                let (mut stream, _) = listener.accept().unwrap();
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                if let Some(status) = status {
                    write!(stream, "HTTP/1.1 {status} X\r\nContent-Length: 0\r\n\r\n").unwrap();
                }
                head
            });
            assert_eq!(ask(&client, &url).is_ok(), is_alive, "{status:?}");
            assert_eq!(server.join().unwrap()[0], "GET /livez?exclude=etcd HTTP/1.1");
        }
    }
}
