//! A project, a home directory and an environment that no other scenario shares.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::run::BINARY;
use super::{Api, Run, text};

pub type Variables = BTreeMap<String, String>;

pub struct World {
    pub api: Api,
    home: TempDir,
    variables: Variables,
    sandbox: Option<Child>,
}

impl World {
    /// An empty project with the store `swift://kops`: on the lab if there is one, else on a sandbox.
    pub fn new() -> Self {
        if !Self::is_lab() {
            return Self::sandbox("");
        }
        let project = format!("t{:012x}", fastrand::u64(..1 << 48));
        Self::with(ask_lab(["new-project", &project]), None)
    }

    /// As `new`, for scenarios that CI has no time to run on the lab: only `tests/lab/run thorough` does.
    pub fn thorough() -> Self {
        if std::env::var_os("LAB_THOROUGH").is_some() { Self::new() } else { Self::sandbox("") }
    }

    /// On the lab if it is of this variant, else on a sandbox with the profile of that name.
    pub fn like(variant: &str) -> Self {
        if Self::is_lab_like(variant) {
            return Self::new();
        }
        Self::sandbox(&format!("--like {variant}"))
    }

    /// As `new`, but never on a lab of this variant.
    pub fn unlike(variant: &str) -> Self {
        if Self::is_lab_like(variant) { Self::sandbox("") } else { Self::new() }
    }

    /// Whether there is a lab, and `tests/lab/run --like` named this variant.
    fn is_lab_like(variant: &str) -> bool {
        std::env::var("LAB_VARIANTS").is_ok_and(|all| all.split(',').any(|it| it == variant))
    }

    /// The lab's admin, for what no member may set up.
    pub fn lab_admin() -> Api {
        Api::new(ask_lab(["env", "admin"]))
    }

    /// Whether this world is a project on the lab.
    pub fn is_real(&self) -> bool {
        self.sandbox.is_none() && self.variables.contains_key("OS_AUTH_URL")
    }

    /// Whether this run may count on real programs, such as kubectl.
    pub fn is_lab() -> bool {
        std::env::var_os("LAB_COMMAND").is_some()
    }

    /// Always a sandbox, started with these flags: `World::sandbox("--without dns")`.
    pub fn sandbox(flags: &str) -> Self {
        // `cat` holds the sandbox open until its input closes, however this process ends.
        let mut child = Command::new(BINARY)
            .arg("sandbox")
            .args(shell_words::split(flags).unwrap())
            .args(["--", "sh", "-c", "env; echo; exec cat"])
            .env_clear()
            .env("PATH", search_path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let mut variables = credentials(lines.take_while(|line| !line.is_empty()));
        assert!(!variables.is_empty(), "`kopstack sandbox {flags}` did not start");
        // The addresses it hands out are not ours to dial. As a proxy it refuses them all.
        variables.insert("HTTPS_PROXY".into(), variables["OS_AUTH_URL"].clone());
        variables.insert("NO_PROXY".into(), "127.0.0.1,localhost".into());
        Self::with(variables, Some(child))
    }

    /// No cloud and no credentials; the store is the folder `state` in the home directory.
    pub fn offline() -> Self {
        let mut world = Self::with(Variables::new(), None);
        let store = format!("file://{}", world.path("state").display());
        world.variables.insert("KOPS_STATE_STORE".into(), store);
        world
    }

    fn with(mut variables: Variables, sandbox: Option<Child>) -> Self {
        let home = tempfile::tempdir().unwrap();
        let api = Api::new(variables.clone());
        variables.extend([
            ("HOME".into(), home.path().display().to_string()),
            ("TMPDIR".into(), home.path().display().to_string()),
            ("PATH".into(), search_path()),
            // Reading the system's roots would take half of a short command's time.
            (
                "SSL_CERT_FILE".into(),
                concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/root.pem").into(),
            ),
            ("KOPS_STATE_STORE".into(), "swift://kops".into()),
        ]);
        Self { api, home, variables, sandbox }
    }

    /// A command to run in the home directory. `args` is split as a shell would, unexpanded.
    pub fn kopstack(&self, args: &str) -> Run {
        Run::new(shell_words::split(args).unwrap(), self.variables.clone(), self.home.path())
    }

    /// A variable that commands get, such as `OS_PROJECT_NAME`.
    pub fn var(&self, name: &str) -> &str {
        &self.variables[name]
    }

    pub fn set_var(&mut self, name: &str, value: String) {
        self.variables.insert(name.into(), value);
    }

    /// A path in the home directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// One sorted line, `KIND NAME ID`, for each thing that the project or its user holds; for
    /// an object, its hash stands for the id. Empty containers, the `default` security group and
    /// the record sets that come with a zone are left out.
    pub fn holdings(&self) -> Vec<String> {
        let api = &self.api;
        let credentials = format!("/users/{}/application_credentials", api.user_id());
        let listings = [
            ("application-credential", "identity", credentials.as_str()),
            ("server", "compute", "/servers/detail"),
            ("server-group", "compute", "/os-server-groups"),
            ("key-pair", "compute", "/os-keypairs"),
            ("network", "network", "/networks?router:external=false"),
            ("subnet", "network", "/subnets"),
            ("router", "network", "/routers"),
            ("port", "network", "/ports"),
            ("security-group", "network", "/security-groups"),
            ("floating-ip", "network", "/floatingips"),
            ("volume", "volumev3", "/volumes/detail"),
            ("load-balancer", "load-balancer", "/lbaas/loadbalancers"),
            ("zone", "dns", "/zones"),
            ("record-set", "dns", "/recordsets"),
        ];
        let mut lines = Vec::new();
        for (kind, service, path) in listings.into_iter().filter(|entry| api.has(entry.1)) {
            for item in api.list(service, path) {
                let item = item.get("keypair").unwrap_or(&item);
                let name = item["name"].as_str().unwrap_or_default();
                let foreign = item.get("project_id").is_some_and(|id| id != api.project_id());
                let given = (kind == "security-group" && name == "default")
                    || matches!(item["type"].as_str(), Some("SOA" | "NS"));
                if !foreign && !given {
                    let id = item.get("id").unwrap_or(&item["fingerprint"]);
                    lines.push(format!("{kind} {name} {}", text(id)));
                }
            }
        }
        let containers = api.has("object-store").then(|| api.list("object-store", ""));
        for container in containers.iter().flatten().map(|container| text(&container["name"])) {
            for object in api.list("object-store", &format!("/{container}")) {
                let (name, hash) = (text(&object["name"]), text(&object["hash"]));
                lines.push(format!("object {container}/{name} {hash}"));
            }
        }
        lines.sort();
        lines
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if let Some(sandbox) = &mut self.sandbox {
            // Waiting closes its input first.
            sandbox.wait().ok();
        }
    }
}

fn ask_lab(args: [&str; 2]) -> Variables {
    let output =
        Command::new(std::env::var_os("LAB_COMMAND").unwrap()).args(args).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    credentials(shell_words::split(&String::from_utf8_lossy(&output.stdout)).unwrap())
}

fn search_path() -> String {
    std::env::var("PATH").unwrap()
}

fn credentials(assignments: impl IntoIterator<Item = String>) -> Variables {
    let pairs = assignments.into_iter().filter_map(|assignment| {
        let (name, value) = assignment.split_once('=')?;
        name.starts_with("OS_").then(|| (name.to_owned(), value.to_owned()))
    });
    pairs.collect()
}
