//! Authenticated encryption of a stream: a random salt, and then AES-256-GCM in chunks.
//!
//! HKDF-SHA256 makes a key for the one stream from the salt, so no nonce repeats. A nonce is the
//! chunk's number and a flag for the last, so a cut or a swap is noticed.

use std::io::{self, Write};

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::hkdf::{HKDF_SHA256, Salt};
use serde::{Deserialize, Serialize};

const KEY: usize = 32;
const SALT: usize = 32;
const CHUNK: usize = 64 << 10;
const TAG: usize = 16;

/// Written as 64 hex digits.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct SecretKey([u8; KEY]);

impl TryFrom<String> for SecretKey {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let mut key = [0; KEY];
        hex::decode_to_slice(text, &mut key).map_err(|_| "a key has 64 hex digits")?;
        Ok(Self(key))
    }
}

impl From<SecretKey> for String {
    fn from(key: SecretKey) -> Self {
        hex::encode(key.0)
    }
}

pub(crate) fn random<const BYTES: usize>() -> io::Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    aws_lc_rs::rand::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(bytes)
}

impl SecretKey {
    pub fn generate() -> io::Result<Self> {
        random().map(Self)
    }

    /// A key for one purpose. It tells nothing of this one, nor of those for other purposes.
    pub fn derive(&self, purpose: &str) -> io::Result<Self> {
        self.expand(&[], purpose).map(Self)
    }

    fn expand(&self, salt: &[u8], purpose: &str) -> io::Result<[u8; KEY]> {
        let (mut key, info) = ([0; KEY], [b"kopstack/2 ", purpose.as_bytes()]);
        let extracted = Salt::new(HKDF_SHA256, salt).extract(&self.0);
        let filled = extracted.expand(&info, HKDF_SHA256).and_then(|it| it.fill(&mut key));
        filled.map(|()| key).map_err(io::Error::other)
    }

    /// It opens only as the same `kind`.
    pub fn seal(&self, kind: &str, content: &[u8]) -> io::Result<Vec<u8>> {
        let mut sealer = Sealer::new(self, kind, Vec::new())?;
        sealer.write_all(content)?;
        sealer.finish()
    }

    pub fn open(&self, kind: &str, sealed: &[u8]) -> io::Result<Vec<u8>> {
        let mut opener = Opener::new(self, kind, Vec::new());
        opener.write_all(sealed)?;
        opener.finish()
    }
}

struct Chunks {
    key: LessSafeKey,
    count: u64,
}

impl Chunks {
    fn new(key: &SecretKey, salt: &[u8], kind: &str) -> io::Result<Self> {
        let key = UnboundKey::new(&AES_256_GCM, &key.expand(salt, kind)?);
        Ok(Self { key: LessSafeKey::new(key.map_err(io::Error::other)?), count: 0 })
    }

    fn next_nonce(&mut self, is_last: bool) -> Nonce {
        let mut nonce = [0; 12];
        nonce[3..11].copy_from_slice(&self.count.to_be_bytes());
        nonce[11] = is_last.into();
        self.count += 1;
        Nonce::assume_unique_for_key(nonce)
    }
}

/// What it has written opens only after [`Self::finish`].
pub struct Sealer<W> {
    to: W,
    chunks: Chunks,
    held: Vec<u8>,
}

impl<W: Write> Sealer<W> {
    pub fn new(key: &SecretKey, kind: &str, mut to: W) -> io::Result<Self> {
        let salt = random::<SALT>()?;
        to.write_all(&salt)?;
        Ok(Self { to, chunks: Chunks::new(key, &salt, kind)?, held: Vec::new() })
    }

    fn pass_on(&mut self, is_last: bool) -> io::Result<()> {
        let nonce = self.chunks.next_nonce(is_last);
        let sealed = self.chunks.key.seal_in_place_append_tag(nonce, Aad::empty(), &mut self.held);
        sealed.map_err(io::Error::other)?;
        self.to.write_all(self.held.drain(..).as_slice())
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.pass_on(true).map(|()| self.to)
    }
}

impl<W: Write> Write for Sealer<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.held.len() == CHUNK && !bytes.is_empty() {
            self.pass_on(false)?;
        }
        Ok(fill(&mut self.held, CHUNK, bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.to.flush()
    }
}

/// It passes on only what is genuine. That is whole only once [`Self::finish`] has succeeded.
pub struct Opener<W> {
    to: W,
    key: SecretKey,
    kind: String,
    /// Absent until the salt has come.
    chunks: Option<Chunks>,
    held: Vec<u8>,
}

impl<W: Write> Opener<W> {
    pub fn new(key: &SecretKey, kind: &str, to: W) -> Self {
        Self { to, key: key.clone(), kind: kind.into(), chunks: None, held: Vec::new() }
    }

    fn expected(&self) -> usize {
        if self.chunks.is_some() { CHUNK + TAG } else { SALT }
    }

    fn pass_on(&mut self, is_last: bool) -> io::Result<()> {
        let forged = || io::Error::new(io::ErrorKind::InvalidData, "it is damaged or forged");
        match &mut self.chunks {
            None if is_last => return Err(forged()),
            None => self.chunks = Some(Chunks::new(&self.key, &self.held, &self.kind)?),
            Some(chunks) => {
                let nonce = chunks.next_nonce(is_last);
                let opened = chunks.key.open_in_place(nonce, Aad::empty(), &mut self.held);
                self.to.write_all(opened.map_err(|_| forged())?)?;
            }
        }
        self.held.clear();
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.pass_on(true).map(|()| self.to)
    }
}

impl<W: Write> Write for Opener<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.held.len() == self.expected() && !bytes.is_empty() {
            self.pass_on(false)?;
        }
        let expected = self.expected();
        Ok(fill(&mut self.held, expected, bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.to.flush()
    }
}

/// Returns how many of the bytes had room.
fn fill(held: &mut Vec<u8>, size: usize, bytes: &[u8]) -> usize {
    let taken = bytes.len().min(size - held.len());
    held.extend_from_slice(&bytes[..taken]);
    taken
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: SecretKey = SecretKey([7; 32]);

    #[test]
    fn every_size_comes_back_however_it_is_cut_into_writes() {
        for size in [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 2 * CHUNK] {
            let content = Vec::from_iter((0..size).map(|it| it as u8));
            let sealed = KEY.seal("a", &content).unwrap();
            assert_eq!(sealed.len(), SALT + size + TAG * size.div_ceil(CHUNK).max(1));
            let mut opener = Opener::new(&KEY, "a", Vec::new());
            sealed.chunks(31).for_each(|part| opener.write_all(part).unwrap());
            assert_eq!(opener.finish().unwrap(), content);
        }
    }

    #[test]
    fn another_key_another_kind_and_any_changed_or_missing_byte_are_noticed() {
        let sealed = KEY.seal("a", b"content").unwrap();
        assert_ne!(sealed, KEY.seal("a", b"content").unwrap());
        assert!(KEY.open("b", &sealed).is_err());
        assert!(KEY.derive("a").unwrap().open("a", &sealed).is_err());
        for at in 0..sealed.len() {
            let mut changed = sealed.clone();
            changed[at] ^= 1;
            assert!(KEY.open("a", &changed).is_err() && KEY.open("a", &sealed[..at]).is_err());
        }
    }

    #[test]
    fn chunks_cannot_be_dropped_repeated_or_swapped() {
        let sealed = KEY.seal("a", &vec![0; 3 * CHUNK]).unwrap();
        let (salt, rest) = sealed.split_at(SALT);
        let chunks = Vec::from_iter(rest.chunks(CHUNK + TAG));
        let opens = |order: &[usize]| {
            let parts = [salt].into_iter().chain(order.iter().map(|at| chunks[*at]));
            KEY.open("a", &Vec::from_iter(parts).concat()).is_ok()
        };
        assert!(opens(&[0, 1, 2]));
        for order in [&[0, 1][..], &[0, 2], &[1, 0, 2], &[0, 1, 1, 2], &[0, 1, 2, 2]] {
            assert!(!opens(order), "{order:?}");
        }
    }
}
