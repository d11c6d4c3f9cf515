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
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.contains("PRIVATE KEY") || text.contains("PuTTY-User-Key-File") {
            return Err("this is a private key; give the public one, usually in a .pub file".into());
        }
        let mut lines =
            text.lines().map(str::trim).filter(|l| !l.is_empty() && !l.starts_with('#'));
        let line = lines.next().unwrap_or_default();
        let parse = |line: &str| {
            PublicKey::parse(line)
                .or(Err("expected an OpenSSH public key, such as `ssh-ed25519 AAAA…`"))
        };
        // Where it finds no plain key, the library mistakes characters for bytes and can panic.
        let in_ascii = parse(&line.replace(|c: char| !c.is_ascii(), "?"))?;
        if lines.next().is_some() {
            return Err("expected one key, found several lines".into());
        }
        if in_ascii.options.is_some() {
            return Err("OpenStack takes no options in front of a key".into());
        }
        let mut key = parse(line)?;
        key.comment = key.comment.filter(|comment| !comment.is_empty());
        Ok(Self {
            public_key: key.to_key_format().trim().into(),
            fingerprint: key.fingerprint_md5(),
        })
    }
}
