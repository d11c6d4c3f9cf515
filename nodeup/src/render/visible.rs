//! Which of the server's files a component's pod must see for its flags to work.

use std::collections::BTreeSet;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use nodeup_bundle::{Component, FileAsset};

/// How the flags that name a file to read end.
const FILE_FLAGS: [&str; 5] = ["file", "config", "-certificate", "-certificate-authority", "-key"];

/// The files that flags or variables name, and the assets that those name in turn, as an admission
/// configuration names a plug-in's and a kubeconfig its certificates.
pub fn files<'a>(component: &'a Component, assets: &'a [FileAsset]) -> BTreeSet<&'a str> {
    let flags = component.flags.iter();
    let flags = flags.filter(|(name, _)| FILE_FLAGS.iter().any(|end| name.ends_with(end)));
    let named = flags.flat_map(|(_, values)| values).filter(|value| value.starts_with('/'));
    let mut files = BTreeSet::from_iter(named.map(String::as_str));
    let mut text = String::from_iter(component.env.iter().map(ToString::to_string));
    let mut unread = Vec::from_iter(assets);
    let is_wanted = |path: &str, text: &str, files: &BTreeSet<&str>| {
        // A relative name is read from the folder of the file that holds it.
        let folders = files.iter().filter_map(|file| Path::new(file).parent());
        let mut relative = folders.filter_map(|folder| Path::new(path).strip_prefix(folder).ok());
        files.contains(path)
            || text.contains(path)
            || relative.any(|name| text.contains(&*name.to_string_lossy()))
    };
    while let Some(at) = unread.iter().position(|asset| is_wanted(&asset.path, &text, &files)) {
        let asset = unread.swap_remove(at);
        files.insert(&asset.path);
        text +=
            &String::from_utf8_lossy(&BASE64_STANDARD.decode(&asset.base64).unwrap_or_default());
    }
    files
}

/// The folders of the sockets on which an EncryptionConfiguration's KMS plug-ins listen.
pub fn socket_folders(config: &str) -> impl Iterator<Item = &str> {
    let sockets = config.split("unix://").skip(1).filter_map(|rest| rest.split('"').next());
    let folders = sockets.filter_map(|socket| Some(socket.rsplit_once('/')?.0));
    folders.filter(|folder| folder.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_sees_what_is_named_and_no_more() {
        let component = json!({
            "image": "", "resources": {}, "env": [{"name": "SSL_CERT_FILE", "value": "/opt/roots.pem"}],
            "flags": {
                "admission-control-config-file": ["/etc/admission/all.yaml"], "oidc-ca-file": ["/etc/ssl/sso.pem"],
                "audit-log-path": ["/var/log/audit.log"], "authorization-always-allow-paths": ["/metrics"],
            },
        });
        let assets = [
            ("/opt/hook/ca.crt", ""),
            ("/opt/hook/kubeconfig", "certificate-authority: ca.crt"),
            ("/etc/admission/images.yaml", "kubeConfigFile: /opt/hook/kubeconfig"),
            ("/etc/admission/all.yaml", "path: images.yaml"),
            ("/etc/admission/unused.yaml", ""),
            ("/opt/roots.pem", ""),
        ];
        let assets = assets.map(|(path, text)| FileAsset {
            path: path.into(),
            mode: 0o440,
            base64: BASE64_STANDARD.encode(text),
        });
        let component = serde_json::from_value(component).unwrap();
        assert_eq!(
            Vec::from_iter(files(&component, &assets)).join(" "),
            "/etc/admission/all.yaml /etc/admission/images.yaml /etc/ssl/sso.pem /opt/hook/ca.crt \
             /opt/hook/kubeconfig /opt/roots.pem"
        );
    }

    #[test]
    fn an_abstract_socket_needs_no_folder() {
        let config = r#"[{"endpoint":"unix:///var/lib/kms/kms.sock"},{"endpoint":"unix:///@kms"}]"#;
        assert_eq!(Vec::from_iter(socket_folders(config)), ["/var/lib/kms"]);
    }
}
