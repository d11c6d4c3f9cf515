use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::yaml;

const NAME: &str = "a.example";
const CA: &str = "-----BEGIN CERTIFICATE-----\nb3Vycw==\n-----END CERTIFICATE-----\n";
const OTHER_CA: &str = "-----BEGIN CERTIFICATE-----\ndGhlaXJz\n-----END CERTIFICATE-----\n";
const OTHERS: &str = "\
apiVersion: v1
kind: Config
current-context: work
future-field: {kept: 'no'}
clusters: [{name: work, cluster: {server: 'https://work.example', extensions: [{name: x}]}}]
contexts: [{name: work, context: {cluster: work, user: sso}}]
users: [{name: sso, user: {exec: {command: login, env: null}}}]
";

struct Home(TempDir);

impl Home {
    fn with(files: &[(&str, &str)]) -> Self {
        let home = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| fs::write(home.path(name), text).unwrap());
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn open(&self, names: &[&str]) -> Result<Kubeconfig> {
        Kubeconfig::read(names.iter().map(|name| self.path(name)).collect())
    }

    fn merge(&self, names: &[&str], login: AuthInfo) -> Result<()> {
        self.open(names)?.merge(&Entry {
            name: NAME,
            server: "https://192.0.2.1:443",
            tls_server_name: "api.internal.a.example",
            ca_pem: CA,
            proxy_url: None,
            login,
        })
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn data(&self, name: &str) -> Value {
        yaml::from_str(&self.text(name)).unwrap()
    }
}

fn admin() -> AuthInfo<'static> {
    AuthInfo::Certificate(Issued { cert_pem: "cert".into(), key_pem: "key".into() })
}

#[test]
fn a_new_file_is_private_and_complete() {
    let home = Home::with(&[]);
    home.merge(&["new/config"], admin()).unwrap();
    let config = home.open(&["new/config"]).unwrap();
    assert_eq!(config.current_cluster(), Some(NAME));
    assert!(config.has_credentials(NAME));
    assert_eq!(fs::metadata(home.path("new/config")).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(fs::read_dir(home.path("new")).unwrap().count(), 1, "no lock or draft stays");
}

#[test]
fn merging_and_removing_leave_the_rest_as_it_was() {
    let home = Home::with(&[("config", OTHERS)]);
    let mut expected = home.data("config");
    home.merge(&["config"], admin()).unwrap();
    assert!(home.open(&["config"]).unwrap().remove(NAME, CA).unwrap());
    expected["current-context"] = "".into();
    assert_eq!(home.data("config"), expected);
}

#[test]
fn the_namespace_and_credentials_survive_an_export() {
    let before = "\
clusters: [{name: a.example, cluster: {insecure-skip-tls-verify: true, proxy-url: 'http://p'}}]
contexts: [{name: a.example, context: {cluster: a.example, user: sso, namespace: shop}}]
users: [{name: sso, user: {token: t}}]";
    let home = Home::with(&[("config", before)]);
    home.merge(&["config"], AuthInfo::Unchanged).unwrap();
    let (before, after): (Value, _) = (yaml::from_str(before).unwrap(), home.data("config"));
    assert_eq!((&after["contexts"], &after["users"]), (&before["contexts"], &before["users"]));
    let cluster = &after["clusters"][0]["cluster"];
    assert_eq!(cluster["proxy-url"], "http://p");
    assert_eq!(cluster["insecure-skip-tls-verify"], Value::Null);
}

#[test]
fn each_entry_is_changed_in_the_file_that_owns_it() {
    let second = "users: [{name: a.example, user: {client-key: old.pem}}]";
    let home = Home::with(&[("first", OTHERS), ("second", second), ("third", OTHERS)]);
    home.merge(&["missing", "first", "second", "third"], admin()).unwrap();
    let login = json!({"client-certificate-data": "Y2VydA==", "client-key-data": "a2V5"});
    assert_eq!(home.data("second")["users"], json!([{"name": NAME, "user": login}]));
    assert_eq!(home.data("first")["clusters"][1]["name"], NAME);
    assert_eq!(home.data("first")["current-context"], NAME);
    assert_eq!(home.text("third"), OTHERS);
    assert!(!home.path("missing").exists());
}

#[test]
fn a_link_stays_a_link_even_if_it_dangles() {
    let home = Home::with(&[]);
    symlink("dotfiles/kube", home.path("config")).unwrap();
    home.merge(&["config"], admin()).unwrap();
    assert!(home.path("config").is_symlink());
    assert_eq!(home.data("dotfiles/kube")["current-context"], NAME);
}

#[test]
fn what_is_no_kubeconfig_is_never_overwritten() {
    for text in ["clusters: [", "plain words", "users: {a: 1}", "users: [3]", "kind: Pod", "a: 1"] {
        let home = Home::with(&[("config", text)]);
        let error = home.merge(&["config"], admin()).unwrap_err().to_string();
        assert!(error.contains("left as it is"), "{error}");
        assert_eq!(home.text("config"), text);
    }
}

#[test]
fn kubectls_lock_is_honoured() {
    let home = Home::with(&[("config", OTHERS), ("config.lock", "")]);
    assert!(home.merge(&["config"], admin()).unwrap_err().to_string().contains("config.lock"));
    assert_eq!(home.text("config"), OTHERS);
    assert!(home.path("config.lock").exists());
}

#[test]
fn a_named_user_must_exist() {
    let home = Home::with(&[("config", OTHERS)]);
    assert!(home.merge(&["config"], AuthInfo::User("nobody")).is_err());
    home.merge(&["config"], AuthInfo::User("sso")).unwrap();
    assert_eq!(home.data("config")["contexts"][1]["context"]["user"], "sso");
}

#[test]
fn a_namesake_under_another_ca_is_not_removed() {
    let home = Home::with(&[]);
    home.merge(&["config"], admin()).unwrap();
    let before = home.text("config");
    assert!(!home.open(&["config"]).unwrap().remove(NAME, OTHER_CA).unwrap());
    assert_eq!(home.text("config"), before);
    assert!(home.open(&["config"]).unwrap().remove(NAME, &format!("{OTHER_CA}{CA}")).unwrap());
}

#[test]
fn fuzz_kubeconfig() {
    crate::fuzz::parser(100, &[OTHERS], |text| {
        let home = Home::with(&[("config", text)]);
        match home.merge(&["config"], admin()) {
            Ok(()) => assert_eq!(home.open(&["config"]).unwrap().current_cluster(), Some(NAME)),
            Err(_) => assert_eq!(home.text("config"), text),
        }
    });
}
