//! The SSH public key that servers are created with.

use openssh_keys::PublicKey;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SshKey {
    /// One `authorized_keys` line.
    pub public_key: String,
    /// MD5, as Nova and kops show it: `aa:bb:…`.
    pub fingerprint: String,
}

impl SshKey {
    /// The error never quotes `text`, which may be a private key given by mistake.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        if text.contains("PRIVATE KEY") || text.contains("PuTTY-User-Key-File") {
            return Err("this is a private key; give the public one, usually in a .pub file".into());
        }
        let mut lines =
            text.lines().map(str::trim).filter(|l| !l.is_empty() && !l.starts_with('#'));
        let key = lines.next().and_then(|line| PublicKey::parse(line).ok());
        let mut key = key.ok_or("expected an OpenSSH public key, such as `ssh-ed25519 AAAA…`")?;
        if lines.next().is_some() {
            return Err("expected one key, found several lines".into());
        }
        if key.options.is_some() {
            return Err("OpenStack takes no options in front of a key".into());
        }
        key.comment = key.comment.filter(|comment| !comment.is_empty());
        Ok(Self {
            public_key: key.to_key_format().trim().into(),
            fingerprint: key.fingerprint_md5(),
        })
    }
}
