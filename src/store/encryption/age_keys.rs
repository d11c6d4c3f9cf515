//! age's two kinds of key: X25519, and the post-quantum hybrid.

#![expect(deprecated, reason = "Debian's age makes and reads only X25519 keys")]

use std::io::Write;

use age::armor::{ArmoredReader, ArmoredWriter, Format};
use age::{pq, x25519};

use crate::error::{Error, Result};

pub struct Identity {
    /// As a recipient is written.
    pub public_key: String,
    secret: Box<dyn age::Identity + Send + Sync>,
}

impl Identity {
    pub fn parse(text: &str) -> Option<Self> {
        if let Ok(key) = text.parse::<x25519::Identity>() {
            return Some(Self { public_key: key.to_public().to_string(), secret: Box::new(key) });
        }
        let key: pq::Identity = text.parse().ok()?;
        Some(Self { public_key: key.to_public().to_string(), secret: Box::new(key) })
    }

    /// `None` if the file is for another, or damaged.
    pub fn unwrap(&self, file: &str) -> Option<String> {
        let file = age::Decryptor::new_buffered(ArmoredReader::new(file.as_bytes())).ok()?;
        let content = file.decrypt([&*self.secret as &dyn age::Identity].into_iter()).ok()?;
        std::io::read_to_string(content).ok()
    }
}

/// No error quotes the text, which may be an identity.
pub fn recipient(text: &str) -> Result<Box<dyn age::Recipient>> {
    match (text.parse::<x25519::Recipient>(), text.parse::<pq::Recipient>()) {
        (Ok(key), _) => Ok(Box::new(key)),
        (_, Ok(key)) => Ok(Box::new(key)),
        _ => Err(Error::new("a recipient must be an age public key, which begins with age1")
            .detail("SSH keys and those of plug-ins are not taken")
            .hint("`age-keygen -o FILE` makes an identity, and `age-keygen -y FILE` prints that")),
    }
}

/// An age file in ASCII armor.
pub fn wrap(content: &str, public_key: &str) -> Result<String> {
    let armor = ArmoredWriter::wrap_output(Vec::new(), Format::AsciiArmor)?;
    let encryptor = age::Encryptor::with_recipients([&*recipient(public_key)?].into_iter())?;
    let mut file = encryptor.wrap_output(armor)?;
    file.write_all(content.as_bytes())?;
    Ok(String::from_utf8(file.finish()?.finish()?)?)
}
