//! Stands between one command and the sandbox, and lets a scenario decide each request's fate.
//!
//! It knows only the HTTP that those two speak, which makes it cheap enough for thousands of runs.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::{Outcome, Run, World};

const SERVICES: [&str; 8] =
    ["identity", "object-store", "compute", "network", "image", "volumev3", "load-balancer", "dns"];

#[derive(Clone)]
pub struct Request {
    pub service: String,
    pub method: String,
    /// With its query.
    pub path: String,
    pub headers: Vec<String>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn is(&self, method: &str, path_end: &str) -> bool {
        self.method == method && self.path.split('?').next().unwrap().ends_with(path_end)
    }

    /// Whether it can change anything outside the state store.
    pub fn changes_the_cloud(&self) -> bool {
        !matches!(&*self.method, "GET" | "HEAD")
            && self.service != "object-store"
            && !self.is("POST", "/auth/tokens")
    }
}

#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<String>,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn new(status: u16, body: &str) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    pub fn fault(status: u16) -> Self {
        Self::new(status, r#"{"message": "an injected fault"}"#)
    }
}

/// The sandbox, as the proxy reaches it.
pub struct Upstream {
    /// The proxy's own URL. Each service lies below it, in a folder of its name.
    url: String,
    hosts: HashMap<&'static str, String>,
    idle: Mutex<HashMap<String, Vec<BufReader<TcpStream>>>>,
    /// The command's process id, while it runs.
    process: Mutex<Option<u32>>,
}

impl Upstream {
    fn new(world: &World, listener: &TcpListener) -> Self {
        let host =
            |service| (service, world.api.url(service).split('/').nth(2).unwrap().to_owned());
        Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            hosts: SERVICES.map(host).into(),
            idle: Mutex::default(),
            process: Mutex::default(),
        }
    }

    pub fn send(&self, request: &Request) -> Reply {
        let Request { service, method, path, headers, body } = request;
        // The mock has TLS of its own, so it only asks what is to happen, and then does it.
        if service == "kubernetes" {
            return Reply::new(200, "");
        }
        let idle = self.idle.lock().unwrap().get_mut(service).and_then(Vec::pop);
        let connect = || buffered(TcpStream::connect(&self.hosts[&**service]).unwrap());
        let mut stream = idle.unwrap_or_else(connect);
        write(&mut stream, &format!("{method} {path} HTTP/1.1"), headers, body).unwrap();
        let (line, headers, mut body) = read(&mut stream, method != "HEAD").unwrap();
        self.idle.lock().unwrap().entry(service.clone()).or_default().push(stream);
        if path.ends_with("/auth/tokens") {
            let redirect = |catalog: String, (service, host): (&&str, &String)| {
                catalog.replace(&format!("http://{host}"), &format!("{}/{service}", self.url))
            };
            body = self.hosts.iter().fold(String::from_utf8(body).unwrap(), redirect).into();
        }
        Reply { status: line.split(' ').nth(1).unwrap().parse().unwrap(), headers, body }
    }

    pub fn address(&self) -> &str {
        self.url.trim_start_matches("http://")
    }

    /// Signals the command, named as `kill` names it, unless it has ended.
    pub fn signal(&self, name: &str) {
        if let Some(process) = *self.process.lock().unwrap() {
            super::signal(process, name);
        }
    }
}

/// Runs the command with `decide` answering its requests; `None` closes the connection instead.
/// When this returns, no request is on its way any more.
pub fn run_behind(
    world: &World,
    run: Run,
    decide: impl Fn(Request, &Upstream) -> Option<Reply> + Sync,
) -> Outcome {
    run_behind_at(&listener(), world, run, decide)
}

pub fn listener() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").unwrap()
}

/// The same, at an address that several runs share.
pub fn run_behind_at(
    listener: &TcpListener,
    world: &World,
    run: Run,
    decide: impl Fn(Request, &Upstream) -> Option<Reply> + Sync,
) -> Outcome {
    // A run that was killed may have left connections that were never accepted.
    listener.set_nonblocking(true).unwrap();
    listener.incoming().take_while(Result::is_ok).for_each(drop);
    listener.set_nonblocking(false).unwrap();
    let address = listener.local_addr().unwrap();
    let upstream = Upstream::new(world, listener);
    let running = run.env("OS_AUTH_URL", format!("{}/identity/v3", upstream.url)).spawn();
    *upstream.process.lock().unwrap() = Some(running.id());
    let ended = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for client in listener.incoming().take_while(|_| !ended.load(Ordering::SeqCst)) {
                scope.spawn(|| serve(buffered(client?), &upstream, &decide));
            }
        });
        let outcome = running.finish();
        *upstream.process.lock().unwrap() = None;
        ended.store(true, Ordering::SeqCst);
        // Wakes the listener.
        TcpStream::connect(address).unwrap();
        outcome
    })
}

/// Puts all later commands behind it, and with them whatever they tell how to reach the cloud.
pub fn stand_before(
    world: &mut World,
    decide: impl Fn(Request, &Upstream) -> Option<Reply> + Send + Sync + 'static,
) {
    let listener = listener();
    let upstream = Upstream::new(world, &listener);
    world.set_var("OS_AUTH_URL", format!("{}/identity/v3", upstream.url));
    let shared = std::sync::Arc::new((upstream, decide));
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let shared = shared.clone();
            std::thread::spawn(move || serve(buffered(client), &shared.0, &shared.1));
        }
    });
}

fn serve(
    mut client: BufReader<TcpStream>,
    upstream: &Upstream,
    decide: impl Fn(Request, &Upstream) -> Option<Reply>,
) -> io::Result<()> {
    loop {
        let (line, headers, body) = read(&mut client, true)?;
        let words: Vec<&str> = line.split(' ').collect();
        let (service, path) = words[1][1..].split_once('/').unwrap();
        let (service, method, path) = (service.into(), words[0].into(), format!("/{path}"));
        let Some(reply) = decide(Request { service, method, path, headers, body }, upstream) else {
            return Ok(());
        };
        let body = if words[0] == "HEAD" { &[][..] } else { &reply.body };
        write(&mut client, &format!("HTTP/1.1 {} -", reply.status), &reply.headers, body)?;
    }
}

fn buffered(stream: TcpStream) -> BufReader<TcpStream> {
    stream.set_nodelay(true).ok();
    BufReader::new(stream)
}

/// The first line, the headers but for the length, and the body.
fn read(
    stream: &mut BufReader<TcpStream>,
    has_body: bool,
) -> io::Result<(String, Vec<String>, Vec<u8>)> {
    let (mut lines, mut length) = (Vec::new(), 0);
    loop {
        let mut line = String::new();
        stream.read_line(&mut line)?;
        match line.strip_suffix("\r\n").ok_or(io::ErrorKind::UnexpectedEof)? {
            "" => break,
            line => match line.strip_prefix("content-length: ") {
                Some(number) => length = number.parse().unwrap(),
                None => lines.push(line.to_owned()),
            },
        }
    }
    let mut body = vec![0; if has_body { length } else { 0 }];
    stream.read_exact(&mut body)?;
    Ok((lines.remove(0), lines, body))
}

fn write(
    stream: &mut BufReader<TcpStream>,
    line: &str,
    headers: &[String],
    body: &[u8],
) -> io::Result<()> {
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let head = format!("{line}\r\n{headers}content-length: {}\r\n\r\n", body.len());
    stream.get_mut().write_all(&[head.as_bytes(), body].concat())
}
