//! The user's kubeconfig. As in kubectl it may span several files, where the first to name an
//! entry owns it.

mod file;
#[cfg(test)]
mod tests;

use std::env;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use secrecy::ExposeSecret;
use serde_json::Value;
use x509_parser::pem::Pem;

use self::file::{Content, Fields, Section};
use crate::error::{Error, Result};
use crate::pki::Issued;

pub const EXEC_API_VERSION: &str = "client.authentication.k8s.io/v1";
const CA_DATA: &str = "certificate-authority-data";

/// How to reach one cluster. Its cluster, context and user entries are all called `name`.
pub struct Entry<'a> {
    pub name: &'a str,
    pub server: &'a str,
    pub tls_server_name: &'a str,
    pub ca_pem: &'a str,
    pub proxy_url: Option<&'a str>,
    pub login: AuthInfo<'a>,
}

pub enum AuthInfo<'a> {
    /// Whatever the context uses already.
    Unchanged,
    /// A user entry that is there already.
    User(&'a str),
    Certificate(Issued),
    /// The `exec` field.
    Plugin(Value),
}

pub struct Kubeconfig {
    files: Vec<(PathBuf, Content)>,
}

impl Kubeconfig {
    /// Reads `explicit`, else the files that KUBECONFIG lists, else ~/.kube/config.
    pub fn load(explicit: Option<&Path>) -> Result<Self> {
        let listed = env::var_os("KUBECONFIG").unwrap_or_default();
        let mut paths: Vec<_> = match explicit {
            Some(path) => vec![path.to_owned()],
            None => env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty()).collect(),
        };
        if paths.is_empty() {
            paths.extend(env::home_dir().map(|home| home.join(".kube/config")));
        }
        Self::read(paths)
    }

    fn read(paths: Vec<PathBuf>) -> Result<Self> {
        let files = paths.into_iter().map(|path| Content::read(&path).map(|found| (path, found)));
        Ok(Self { files: files.collect::<Result<_>>()? })
    }

    /// The name of the cluster that the current context uses.
    pub fn current_cluster(&self) -> Option<&str> {
        let context = self.files.iter().find_map(|(_, content)| content.current_context())?;
        self.get(Section::Context, context)?["cluster"].as_str()
    }

    fn check_user(&self, user: &str) -> Result<()> {
        self.get(Section::User, user).map(drop).ok_or_else(|| {
            Error::new(format!("the kubeconfig has no user {user:?}"))
                .hint("`kubectl config get-users` lists them; --admin makes a new one")
        })
    }

    /// Whether the context logs in as anyone.
    pub fn has_credentials(&self, context: &str) -> bool {
        let user = self.user_of(context).and_then(|user| self.get(Section::User, user));
        user.and_then(Value::as_object).is_some_and(|fields| !fields.is_empty())
    }

    /// Adds or updates the entries, and makes their context the current one.
    pub fn merge(&self, entry: &Entry) -> Result<()> {
        let name = entry.name;
        let user = match entry.login {
            AuthInfo::Unchanged => self.user_of(name).unwrap_or(name),
            AuthInfo::User(user) => self.check_user(user).map(|()| user)?,
            AuthInfo::Certificate(_) | AuthInfo::Plugin(_) => name,
        };
        let writes_user = matches!(entry.login, AuthInfo::Certificate(_) | AuthInfo::Plugin(_))
            || self.get(Section::User, user).is_none();

        let first = self.first_file()?;
        let home = |section, name| self.owner(section, name).unwrap_or(first);
        let cluster_file = home(Section::Cluster, name);
        let user_file = if writes_user { home(Section::User, user) } else { cluster_file };
        let context_file = home(Section::Context, name);
        for path in self.paths_among(&[cluster_file, user_file, context_file, first]) {
            file::modify(path, |content| {
                if path == cluster_file {
                    content.change(Section::Cluster, name, |fields| entry.fill_cluster(fields));
                }
                if path == user_file && writes_user {
                    content.change(Section::User, user, |fields| entry.fill_user(fields));
                }
                if path == context_file {
                    content.change(Section::Context, name, |fields| {
                        fields.insert("cluster".into(), name.into());
                        fields.insert("user".into(), user.into());
                    });
                }
                if path == first {
                    content.set_current_context(name);
                }
            })?;
        }
        Ok(())
    }

    /// Removes the entries of the cluster whose CA is `ca_pem`, and says whether there were any.
    /// A namesake under another CA is another cluster, and stays.
    pub fn remove(&self, name: &str, ca_pem: &str) -> Result<bool> {
        if !self.get(Section::Cluster, name).is_some_and(|cluster| trusts(cluster, ca_pem)) {
            return Ok(false);
        }
        let mut doomed = vec![Section::Cluster];
        let owns_context = self.get(Section::Context, name).is_some_and(|c| c["cluster"] == name);
        if owns_context {
            doomed.push(Section::Context);
        }
        let mut contexts = self.files.iter().flat_map(|(_, file)| file.entries(Section::Context));
        if !contexts.any(|(_, context)| context["user"] == name && context["cluster"] != name) {
            doomed.push(Section::User);
        }
        for (path, content) in &self.files {
            let owned = |section: &&Section| self.owner(**section, name) == Some(path);
            let here: Vec<_> = doomed.iter().filter(owned).collect();
            let is_current = owns_context && content.current_context() == Some(name);
            if is_current || !here.is_empty() {
                file::modify(path, |content| {
                    here.into_iter().for_each(|section| content.remove(*section, name));
                    if is_current {
                        content.set_current_context("");
                    }
                })?;
            }
        }
        Ok(true)
    }

    fn get(&self, section: Section, name: &str) -> Option<&Value> {
        self.files.iter().find_map(|(_, content)| content.get(section, name))
    }

    fn owner(&self, section: Section, name: &str) -> Option<&Path> {
        self.files.iter().find_map(|(path, content)| content.get(section, name).map(|_| &**path))
    }

    fn user_of(&self, context: &str) -> Option<&str> {
        self.get(Section::Context, context)?["user"].as_str().filter(|user| !user.is_empty())
    }

    fn paths_among(&self, wanted: &[&Path]) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|(path, _)| &**path).filter(|path| wanted.contains(path))
    }

    /// Where kubectl puts new entries: the first file that exists, else the last one listed.
    fn first_file(&self) -> Result<&Path> {
        let paths = || self.files.iter().map(|(path, _)| &**path);
        paths().find(|path| path.exists()).or(paths().next_back()).ok_or_else(|| {
            Error::new("there is no place for the kubeconfig").hint("set HOME or KUBECONFIG")
        })
    }
}

impl Entry<'_> {
    fn fill_cluster(&self, fields: &mut Fields) {
        // kubectl refuses either of these beside embedded CA data.
        fields.remove("certificate-authority");
        fields.remove("insecure-skip-tls-verify");
        fields.insert(CA_DATA.into(), BASE64_STANDARD.encode(self.ca_pem).into());
        fields.insert("server".into(), self.server.into());
        fields.insert("tls-server-name".into(), self.tls_server_name.into());
        match self.proxy_url {
            Some("") => fields.remove("proxy-url"),
            Some(url) => fields.insert("proxy-url".into(), url.into()),
            None => None,
        };
    }

    fn fill_user(&self, fields: &mut Fields) {
        let encoded = |pem: &str| Value::from(BASE64_STANDARD.encode(pem));
        let new = match &self.login {
            AuthInfo::Unchanged | AuthInfo::User(_) => return,
            AuthInfo::Plugin(exec) => vec![("exec", exec.clone())],
            AuthInfo::Certificate(Issued { cert_pem, key_pem }) => vec![
                ("client-certificate-data", encoded(cert_pem)),
                ("client-key-data", encoded(key_pem.expose_secret())),
            ],
        };
        // kubectl runs no plugin beside a certificate.
        fields.retain(|key, _| !(key.starts_with("client-") || key == "exec"));
        fields.extend(new.into_iter().map(|(key, value)| (key.into(), value)));
    }
}

/// Whether the cluster entry embeds any certificate of the bundle.
fn trusts(cluster: &Value, ca_pem: &str) -> bool {
    let certificates = |pem: &[u8]| -> Vec<Vec<u8>> {
        Pem::iter_from_buffer(pem).map_while(|block| Some(block.ok()?.contents)).collect()
    };
    let embedded = cluster[CA_DATA].as_str().and_then(|data| BASE64_STANDARD.decode(data).ok());
    let ours = certificates(ca_pem.as_bytes());
    certificates(&embedded.unwrap_or_default()).iter().any(|theirs| ours.contains(theirs))
}
