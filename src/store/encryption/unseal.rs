//! Opens one object that was downloaded by hand. It needs no store and no cloud.

use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::path::Path;

use nodeup_bundle::{Opener, Sealed};

use super::Identities;
use super::keyring::{Keyring, forged};
use super::state_key::StateKey;
use crate::error::{Context, Error, Result};

/// `key` is what `age -d` has made of a keyring's wrapped key. Without it the operator's identity
/// opens the keyring. What has reached `to` is whole only if this succeeds.
pub async fn unseal(
    path: &Path,
    (key, keyring): (Option<&str>, Option<&Path>),
    identities: &Identities,
    mut to: impl Write,
) -> Result<()> {
    let (name, unreadable) =
        (&path.display().to_string(), || format!("could not read {}", path.display()));
    let mut stream = BufReader::new(File::open(path).context(unreadable)?);
    let head = match Sealed::read_head(&mut stream).context(unreadable)? {
        Some(head) => Some(head),
        None => Sealed::parse(&fs::read(path).context(unreadable)?),
    };
    let head = head.ok_or_else(|| Error::new(format!("{name} is not sealed, or it is damaged")))?;
    let key = find_key(&head.key, key, keyring, identities).await?;
    if head.sealed.is_some() {
        return Ok(to.write_all(&key.open(&head.kind, &head)?.ok_or_else(|| forged(name))?)?);
    }
    let mut opener = Opener::new(&key.for_kind(&head.kind)?.secret, &head.kind, to);
    match io::copy(&mut stream, &mut opener).and_then(|_| opener.finish()) {
        Err(error) if error.kind() == io::ErrorKind::InvalidData => Err(forged(name)),
        outcome => Ok(outcome.map(drop)?),
    }
}

async fn find_key(
    id: &str,
    given: Option<&str>,
    keyring: Option<&Path>,
    identities: &Identities,
) -> Result<StateKey> {
    let parse = |text| {
        StateKey::parse(text).ok_or_else(|| {
            Error::new("--key holds no state key").hint(
                r#"it comes from:  jq -r '.recipients["AGE_KEY"]' keyring.json | age -d -i FILE"#,
            )
        })
    };
    let given = given.map(parse).transpose()?;
    let mut keys = match keyring {
        Some(path) => {
            let name = &path.display().to_string();
            let bytes = fs::read(path).context(|| format!("could not read {name}"))?;
            match &given {
                Some(key) => Keyring::decode_with(&bytes, name, key)?.keys,
                None => Keyring::decode(&bytes, name, name, identities).await?.keys,
            }
        }
        None => given.into_iter().map(|key| Ok((key.id()?, key))).collect::<Result<_>>()?,
    };
    keys.remove(id).ok_or_else(|| {
        Error::new(format!("it is sealed with another state key, {}", crate::text::one_line(id)))
            .hint("--keyring with the cluster's keyring.json also gives its earlier keys")
    })
}
