//! The SSH public keys that servers are created with.

use openssh_keys::PublicKey;

const EXPECTED: &str = "expected an OpenSSH public key, such as `ssh-ed25519 AAAA…`";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SshKey {
    /// One `authorized_keys` line.
    pub public_key: String,
    /// MD5, as Nova and kops show it: `aa:bb:…`.
    pub fingerprint: String,
}

impl SshKey {
    /// Reads one key from each line, as in `authorized_keys`, and each key once. There is at least one.
    /// The error never quotes `text`, which may be a private key given by mistake.
    pub fn parse_all(text: &str) -> Result<Vec<Self>, String> {
        if text.contains("PRIVATE KEY") || text.contains("PuTTY-User-Key-File") {
            return Err("this is a private key; give the public one, usually in a .pub file".into());
        }
        // Files that were joined with `cat` each bring their byte order mark.
        let lines = text.lines().map(|line| line.trim_start_matches('\u{feff}').trim()).zip(1..);
        let lines = Vec::from_iter(lines.filter(|(it, _)| !it.is_empty() && !it.starts_with('#')));
        let mut keys = Vec::<Self>::new();
        for (line, number) in &lines {
            let key = Self::parse(line).map_err(|fault| match lines.len() {
                1 => fault.into(),
                _ => format!("line {number}: {fault}"),
            })?;
            if keys.iter().all(|it| it.fingerprint != key.fingerprint) {
                keys.push(key);
            }
        }
        if keys.is_empty() { Err(EXPECTED.into()) } else { Ok(keys) }
    }

    fn parse(line: &str) -> Result<Self, &'static str> {
        let line = Vec::from_iter(line.split_ascii_whitespace()).join(" ");
        let parse = |line: &str| PublicKey::parse(line).or(Err(EXPECTED));
        // Where it finds no plain key, the library mistakes characters for bytes and can panic.
        if parse(&line.replace(|c: char| !c.is_ascii(), "?"))?.options.is_some() {
            return Err("OpenStack takes no options in front of a key");
        }
        let mut key = parse(&line)?;
        key.comment = key.comment.filter(|comment| !comment.is_empty());
        Ok(Self {
            public_key: key.to_key_format().trim().into(),
            fingerprint: key.fingerprint_md5(),
        })
    }
}
