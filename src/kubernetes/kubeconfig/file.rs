//! One kubeconfig file. It is edited as plain data, so that fields unknown to us survive.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::error::{Context, Error, Result};
use crate::{file, yaml};

const CURRENT_CONTEXT: &str = "current-context";
const LOCK_ATTEMPTS: u32 = 40;
const LOCK_PAUSE: Duration = Duration::from_millis(50);

pub type Fields = Map<String, Value>;

/// One of the three lists of named entries.
#[derive(Clone, Copy)]
pub enum Section {
    Cluster,
    Context,
    User,
}

impl Section {
    /// The key of the list, and the key of the fields within each entry.
    fn keys(self) -> (&'static str, &'static str) {
        match self {
            Self::Cluster => ("clusters", "cluster"),
            Self::Context => ("contexts", "context"),
            Self::User => ("users", "user"),
        }
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Content(Fields);

impl Content {
    /// A missing or empty file is an empty kubeconfig, as it is for kubectl.
    pub fn read(path: &Path) -> Result<Self> {
        if !path.is_file() {
            return Ok(Self::default());
        }
        let read = || Self::parse(&crate::text::decode(&fs::read(path)?)?);
        read().map_err(|error| {
            error
                .context(format!("could not read the kubeconfig {}", path.display()))
                .hint("it was left as it is; repair it, or point KUBECONFIG at another file")
        })
    }

    fn parse(text: &str) -> Result<Self> {
        let fields = match yaml::from_str(text)? {
            Value::Null => return Ok(Self::default()),
            Value::Object(fields) => fields,
            _ => return Err(Error::new("it is not a YAML mapping")),
        };
        let lists = [Section::Cluster, Section::Context, Section::User].map(Section::keys);
        let is_kubeconfig = match fields.get("kind") {
            Some(kind) => kind == "Config",
            None => fields.is_empty() || lists.iter().any(|(list, _)| fields.contains_key(*list)),
        };
        if !is_kubeconfig && !fields.contains_key(CURRENT_CONTEXT) {
            return Err(Error::new("its `kind` is not `Config`"));
        }
        for (list, body) in lists {
            let is_entry = |entry: &Value| {
                entry.is_object() && (entry[body].is_object() || entry[body].is_null())
            };
            match fields.get(list) {
                None | Some(Value::Null) => {}
                Some(Value::Array(entries)) if entries.iter().all(is_entry) => {}
                Some(_) => return Err(Error::new(format!("`{list}` is not a list of entries"))),
            }
        }
        Ok(Self(fields))
    }

    pub fn entries(&self, section: Section) -> impl Iterator<Item = (&str, &Value)> {
        let (list, body) = section.keys();
        let entries = self.0.get(list).and_then(Value::as_array).into_iter().flatten();
        entries.filter_map(move |entry| Some((entry["name"].as_str()?, &entry[body])))
    }

    pub fn get(&self, section: Section, name: &str) -> Option<&Value> {
        self.entries(section).find_map(|(found, fields)| (found == name).then_some(fields))
    }

    /// Changes the fields of an entry, which is added if need be.
    pub fn change(&mut self, section: Section, name: &str, change: impl FnOnce(&mut Fields)) {
        let (list, body) = section.keys();
        let known = self.get(section, name).and_then(Value::as_object);
        let mut fields = known.cloned().unwrap_or_default();
        change(&mut fields);
        let mut entries = self.0.get(list).and_then(Value::as_array).cloned().unwrap_or_default();
        match entries.iter_mut().find(|entry| entry["name"] == name) {
            Some(entry) => entry[body] = fields.into(),
            None => entries.push(json!({ "name": name, body: fields })),
        }
        self.0.insert(list.into(), entries.into());
        self.0.entry("apiVersion").or_insert("v1".into());
        self.0.entry("kind").or_insert("Config".into());
    }

    pub fn remove(&mut self, section: Section, name: &str) {
        if let Some(Value::Array(entries)) = self.0.get_mut(section.keys().0) {
            entries.retain(|entry| entry["name"] != name);
        }
    }

    pub fn current_context(&self) -> Option<&str> {
        self.0.get(CURRENT_CONTEXT)?.as_str().filter(|name| !name.is_empty())
    }

    pub fn set_current_context(&mut self, name: &str) {
        self.0.insert(CURRENT_CONTEXT.into(), name.into());
    }
}

/// Rereads, changes and replaces the file, all under the lock that kubectl honours.
pub fn modify(path: &Path, change: impl FnOnce(&mut Content)) -> Result<()> {
    let failed = || format!("could not write the kubeconfig {}", path.display());
    let target = writable_target(path).context(failed)?;
    let _lock = Lock::take(path).context(failed)?;
    let mut content = Content::read(path)?;
    change(&mut content);
    file::replace_private(&target, &yaml::to_string(&content.0)?).context(failed)
}

/// The real file behind any symbolic links. It need not exist yet.
fn writable_target(path: &Path) -> Result<PathBuf> {
    match fs::metadata(path) {
        Ok(found) if !found.is_file() => return Err(Error::new("it is not a regular file")),
        Ok(found) if found.permissions().readonly() => return Err(Error::new("it is read-only")),
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
        _ => {}
    }
    let target = file::behind_links(path);
    fs::create_dir_all(file::folder_of(&target))?;
    Ok(target)
}

/// kubectl's convention: whoever creates `<file>.lock` may write.
struct Lock(PathBuf);

impl Lock {
    fn take(file: &Path) -> Result<Self> {
        let path = file.with_added_extension("lock");
        for _ in 0..LOCK_ATTEMPTS {
            match File::create_new(&path) {
                Ok(_) => return Ok(Self(path)),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                    std::thread::sleep(LOCK_PAUSE);
                }
                Err(error) => return Err(error.into()),
            }
        }
        Err(Error::new("another program has locked it")
            .hint(format!("if no kubectl is running, remove {}", path.display())))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
