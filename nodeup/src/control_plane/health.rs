//! Answers the kubelet's anonymous readiness probe with what the API server tells an admin.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use crate::kube::Api;

pub fn relay(listener: &TcpListener, api: &Api) {
    for stream in listener.incoming().flatten() {
        // A probe that hangs up has already counted its failure.
        let _ = answer(stream, api);
    }
}

/// Nothing of the request is passed on, and nothing of the reply but yes or no.
fn answer(mut stream: TcpStream, api: &Api) -> io::Result<()> {
    stream.set_read_timeout(Some(Duration::from_secs(1)))?;
    BufReader::new((&stream).take(4096)).lines().map_while(Result::ok).find(String::is_empty);
    let status = if api.check_ready().is_ok() { "200 OK" } else { "503 Service Unavailable" };
    let reply = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
    stream.write_all(reply.as_bytes())
}
