//! One HTTP client for download sites, the cloud and the API server.

use std::io::{BufReader, Read};
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use ipnet::IpNet;
use nodeup_bundle::Egress;
use serde::de::DeserializeOwned;
use ureq::http::{Request, Response, Uri};
use ureq::tls::{self, Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::{Agent, AsSendBody, Body};

use crate::files;
use crate::tls::Tls;

const TIMEOUT: Option<Duration> = Some(Duration::from_secs(30));

#[derive(Clone)]
pub struct Client {
    direct: Agent,
    proxied: Option<(Agent, Vec<String>)>,
}

impl Client {
    /// For download sites: trusts what the image trusts, and the cloud's CA.
    pub fn public(egress: &Egress) -> Result<Self> {
        Self::outbound(egress, false)
    }

    /// For Keystone and the state store.
    pub fn cloud(egress: &Egress) -> Result<Self> {
        Self::outbound(egress, egress.cloud_insecure)
    }

    /// Trusts `ca` alone, shows a client certificate and uses no proxy.
    pub fn mutual(ca: &str, identity: &str) -> Result<Self> {
        let key = PrivateKey::from_pem(identity.as_bytes()).context("unreadable client key")?;
        let identity = ClientCert::new_with_certs(&certificates(identity.as_bytes()), key);
        let tls = tls_trusting(ca.as_bytes()).client_cert(Some(identity)).build();
        Ok(Self { direct: agent(tls, None, None), proxied: None })
    }

    /// Trusts `ca` alone and uses no proxy.
    pub fn trusting(ca: &str) -> Self {
        Self { direct: agent(tls_trusting(ca.as_bytes()).build(), None, None), proxied: None }
    }

    fn outbound(egress: &Egress, insecure: bool) -> Result<Self> {
        let mut roots = files::ca_bundle().map_or(Ok(None), files::read)?.unwrap_or_default();
        roots.push(b'\n');
        roots.extend(egress.cloud_ca.iter().flat_map(|ca| ca.bytes()));
        let tls = tls_trusting(&roots).disable_verification(insecure).build();
        let cloud_ca = egress.cloud_ca.as_ref().filter(|_| !insecure);
        let own = cloud_ca.map(|ca| Tls::new(&roots, ca)).transpose().context("unreadable CA")?;
        let proxied = match &egress.proxy {
            Some(proxy) => {
                let via = ureq::Proxy::new(&proxy.url).context("unreadable egressProxy")?;
                Some((agent(tls.clone(), own.clone(), Some(via)), proxy.excludes.clone()))
            }
            None => None,
        };
        Ok(Self { direct: agent(tls, own, None), proxied })
    }

    /// Fails unless the reply is a success.
    pub fn call(&self, request: Request<impl AsSendBody>) -> Result<Response<Body>> {
        let host = request.uri().host().unwrap_or_default();
        let agent = match &self.proxied {
            Some((agent, excludes)) if !is_excluded(host, excludes) => agent,
            _ => &self.direct,
        };
        let what = format!("{} {}", request.method(), without_query(request.uri()));
        agent.run(request).map_err(anyhow::Error::from).and_then(successful).context(what)
    }

    /// Like [`Self::call`], with a limit on the whole exchange. Not for a client that has a proxy.
    pub fn call_within(
        &self,
        request: Request<impl AsSendBody>,
        limit: Duration,
    ) -> Result<Response<Body>> {
        self.call(self.direct.configure_request(request).timeout_global(Some(limit)).build())
    }

    pub fn get(&self, url: &str) -> Result<Vec<u8>> {
        read(self.call(Request::get(url).body(())?)?)
    }
}

/// A reply whose status is not a success.
#[derive(Debug, thiserror::Error)]
#[error("status {status}: {said}")]
pub struct StatusError {
    pub status: u16,
    pub said: String,
}

/// The HTTP status behind an error, if a server answered at all.
pub fn status_of(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<StatusError>().map(|refusal| refusal.status)
}

/// Turns one HTTP status into `None`.
pub fn unless_status<T>(status: u16, outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if status_of(&error) == Some(status) => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn successful(reply: Response<Body>) -> Result<Response<Body>> {
    if reply.status().is_success() {
        return Ok(reply);
    }
    let status = reply.status().as_u16();
    let mut said = Vec::new();
    // The status tells enough if the body breaks off.
    let _ = reply.into_body().into_reader().take(8192).read_to_end(&mut said);
    // Only the message is for people. OpenStack's services put it under a key of their choice.
    let json: serde_json::Value = serde_json::from_slice(&said).unwrap_or_default();
    let nested = json.as_object().into_iter().flat_map(|fields| fields.values());
    let message = [&json].into_iter().chain(nested).find_map(|it| it["message"].as_str());
    let said = message.map_or_else(|| String::from_utf8_lossy(&said), Into::into);
    let said = said.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(400).collect();
    bail!(StatusError { status, said })
}

pub fn read(reply: Response<Body>) -> Result<Vec<u8>> {
    Ok(reply.into_body().into_with_config().limit(256 << 20).read_to_vec()?)
}

/// Parses JSON as it arrives.
pub fn parse<T: DeserializeOwned>(reply: Response<Body>) -> Result<T> {
    Ok(serde_json::from_reader(BufReader::new(reply.into_body().into_reader()))?)
}

/// A temporary URL's query is a secret.
fn without_query(uri: &Uri) -> String {
    let (scheme, host) = (uri.scheme_str().unwrap_or_default(), uri.host().unwrap_or_default());
    let port = uri.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{scheme}://{host}{port}{}", uri.path())
}

fn certificates(pem: &[u8]) -> Vec<Certificate<'static>> {
    let items = tls::parse_pem(pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    items.collect()
}

fn tls_trusting(pem: &[u8]) -> tls::TlsConfigBuilder {
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(nodeup_bundle::trust::crypto())
        .root_certs(RootCerts::new_with_certs(&certificates(pem)))
}

/// `own` takes the place of `tls`.
fn agent(tls: TlsConfig, own: Option<Tls>, proxy: Option<ureq::Proxy>) -> Agent {
    let config = Agent::config_builder()
        .tls_config(tls)
        .proxy(proxy)
        .user_agent("nodeup")
        .http_status_as_error(false)
        // The leader of the workers has dozens of connections at once.
        .input_buffer_size(64 << 10)
        .output_buffer_size(32 << 10)
        .timeout_resolve(TIMEOUT)
        .timeout_connect(TIMEOUT)
        .timeout_per_read(TIMEOUT)
        .timeout_per_write(TIMEOUT)
        .build();
    match own {
        Some(own) => Agent::with_parts(config, own.connector(), DefaultResolver::default()),
        None => config.new_agent(),
    }
}

/// Reads `no_proxy` entries as Go does, so that nodeup and the programs it starts agree.
fn is_excluded(host: &str, excludes: &[String]) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    excludes.iter().any(|entry| match (&address, entry.parse::<IpNet>()) {
        _ if entry == "*" => true,
        (Ok(address), Ok(range)) => range.contains(address),
        (Ok(address), Err(_)) => entry.parse() == Ok(*address),
        (Err(_), _) => {
            host == entry || host.ends_with(&format!(".{}", entry.trim_start_matches(['*', '.'])))
        }
    })
}

/// A static glibc would load the image's NSS modules, which belong to another glibc and can crash it.
pub fn use_built_in_resolvers() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "glibc offers this only as a C function")]
    {
        use std::ffi::{c_char, c_int};
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
        }
        // SAFETY: both arguments are static C strings, and no other thread runs yet.
        unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr()) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn proxy_excludes_match_domains_addresses_and_ranges() {
        let excludes = ["corp.example", ".svc", "10.0.0.0/8", "192.0.2.7"].map(String::from);
        for host in ["corp.example", "swift.corp.example", "a.svc", "10.1.2.3", "192.0.2.7"] {
            assert!(is_excluded(host, &excludes), "{host}");
        }
        for host in ["notcorp.example", "svc", "11.0.0.1", "192.0.2.70"] {
            assert!(!is_excluded(host, &excludes), "{host}");
        }
    }

    /// The address of a server with a certificate that is its own CA, and that certificate.
    fn self_signed(change: impl FnOnce(&mut rcgen::CertificateParams)) -> (String, String) {
        use std::io::{BufRead, BufReader, Write};
        let mut params = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        change(&mut params);
        let key = rcgen::KeyPair::generate().unwrap();
        let certificate = params.self_signed(&key).unwrap();
        let config = rustls::ServerConfig::builder_with_provider(nodeup_bundle::trust::crypto());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = config.with_single_cert(vec![certificate.der().clone()], key.into()).unwrap();
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("https://{}/", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let connection = rustls::ServerConnection::new(config.clone().into()).unwrap();
                let mut stream = rustls::StreamOwned::new(connection, socket);
                BufReader::new(&mut stream).lines().map_while(Result::ok).find(String::is_empty);
                stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok").ok();
            }
        });
        (url, certificate.pem())
    }

    #[test]
    fn a_self_signed_store_is_trusted_if_it_is_named_and_otherwise_right() {
        let get = |(url, ca): (String, String)| {
            let client = Client::cloud(&Egress { cloud_ca: Some(ca), ..Egress::default() });
            client.unwrap().get(&url).map_err(|error| format!("{error:#}"))
        };
        assert_eq!(get(self_signed(|_| ())).unwrap(), b"ok");
        let year = |year| rcgen::date_time_ymd(year, 1, 1);
        let for_clients = vec![rcgen::ExtendedKeyUsagePurpose::ClientAuth];
        for (server, why) in [
            ((self_signed(|_| ()).0, self_signed(|_| ()).1), "CaUsedAsEndEntity"),
            (self_signed(|it| it.subject_alt_names.clear()), "not valid for name"),
            (self_signed(|it| it.not_after = year(2001)), "Expired"),
            (self_signed(|it| it.not_before = year(4000)), "NotValidYet"),
            (self_signed(|it| it.extended_key_usages = for_clients), "InvalidPurpose"),
        ] {
            let error = get(server).unwrap_err();
            assert!(error.contains(why), "{error}");
        }
    }

    #[test]
    fn messages_leave_out_signatures_and_passwords() {
        let uri = "https://me:pw@swift.example:8080/v1/a?temp_url_sig=secret".parse().unwrap();
        assert_eq!(without_query(&uri), "https://swift.example:8080/v1/a");
    }
}
