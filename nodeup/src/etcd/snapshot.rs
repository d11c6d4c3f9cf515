//! Packs the snapshot that etcd's gateway streams into a gzipped and perhaps sealed file, and
//! unpacks such a file.

use std::io::{self, BufRead, BufReader, Read, Write};

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::digest::{self, SHA256, SHA256_OUTPUT_LEN};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::{GzDecoder, GzEncoder};
use nodeup_bundle::{Opener, Sealed, SealingKey, Seed};
use serde_json::Value;

/// Measures and hashes what passes through.
struct HashingWriter<W> {
    to: W,
    size: u64,
    hash: digest::Context,
}

impl<W> HashingWriter<W> {
    fn new(to: W) -> Self {
        Self { to, size: 0, hash: digest::Context::new(&SHA256) }
    }
}

impl<W: Write> Write for HashingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.to.write_all(bytes)?;
        self.hash.update(bytes);
        self.size += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.to.flush()
    }
}

pub struct Packed {
    pub size: u64,
    pub sha256: String,
    pub database_size: u64,
}

pub fn pack(messages: impl Read, key: Option<&SealingKey>, to: impl Write) -> Result<Packed> {
    let mut stored = HashingWriter::new(to);
    let database_size = match key {
        Some(key) => {
            let mut sealer = key.seal_stream(Sealed::SNAPSHOT, &mut stored)?;
            let size = compress(messages, &mut sealer)?;
            sealer.finish().map(|_| size)?
        }
        None => compress(messages, &mut stored)?,
    };
    Ok(Packed { size: stored.size, sha256: hex::encode(stored.hash.finish()), database_size })
}

/// etcd ends the stream with the database's hash. It stays in the file, where etcdutl checks it
/// again. Returns the database's size.
fn compress(messages: impl Read, to: &mut dyn Write) -> Result<u64> {
    let mut database = HashingWriter::new(GzEncoder::new(to, Compression::fast()));
    let mut held = Vec::new();
    for message in serde_json::Deserializer::from_reader(BufReader::new(messages)).into_iter() {
        let message: Value = message.context("the snapshot broke off")?;
        if let Some(error) = message.get("error") {
            bail!("etcd broke the snapshot off: {}", error["message"]);
        }
        held.extend(
            BASE64_STANDARD.decode(message["result"]["blob"].as_str().unwrap_or_default())?,
        );
        let sure = held.len().saturating_sub(SHA256_OUTPUT_LEN);
        database.write_all(held.drain(..sure).as_slice())?;
    }
    let HashingWriter { to: mut gzip, size: database_size, hash } = database;
    ensure!(hash.finish().as_ref() == held, "the snapshot does not match etcd's hash of it");
    gzip.write_all(&held)?;
    gzip.finish()?;
    Ok(database_size)
}

pub fn unpack(packed: impl Read, seed: &Seed, to: impl Write) -> Result<()> {
    let (mut packed, mut gzip) = (BufReader::new(packed), GzDecoder::new(to));
    let hash = match &seed.key {
        Some(key) => {
            let mut hashing =
                HashingWriter::new(Opener::new(&key.secret, Sealed::SNAPSHOT, &mut gzip));
            let mut head = Vec::new();
            packed.read_until(b'\n', &mut head)?;
            hashing.hash.update(&head);
            io::copy(&mut packed, &mut hashing)?;
            hashing.to.finish().map(|_| hashing.hash)?
        }
        None => {
            let mut hashing = HashingWriter::new(&mut gzip);
            io::copy(&mut packed, &mut hashing).map(|_| hashing.hash)?
        }
    };
    ensure!(hex::encode(hash.finish()) == seed.sha256, "it does not match its recorded hash");
    Ok(gzip.try_finish()?)
}

#[cfg(test)]
mod tests {
    use nodeup_bundle::SecretKey;
    use serde_json::json;

    use super::*;

    fn with_hash(database: &[u8]) -> Vec<u8> {
        [database, digest::digest(&SHA256, database).as_ref()].concat()
    }

    fn messages(bytes: &[u8], each: usize) -> String {
        let message = |chunk| json!({"result": {"blob": BASE64_STANDARD.encode(chunk)}});
        bytes.chunks(each).map(|chunk| format!("{}\n", message(chunk))).collect()
    }

    #[test]
    fn comes_back_as_etcd_sent_it_however_it_was_cut() {
        let sent = with_hash(&[7; 100]);
        let key = SealingKey { id: "a".into(), secret: SecretKey::generate().unwrap() };
        for (each, key) in [(1, None), (32, Some(key.clone())), (100, None), (132, Some(key))] {
            let (mut file, mut back) = (Vec::new(), Vec::new());
            let packed = pack(messages(&sent, each).as_bytes(), key.as_ref(), &mut file).unwrap();
            assert_eq!((packed.size, packed.database_size), (file.len() as u64, 100));
            assert_eq!(Sealed::read_head(&file[..]).unwrap().is_some(), key.is_some());
            let (path, sha256) = (String::new(), packed.sha256);
            let seed = Seed { path, sha256, revision_bump: 0, key, s3: None };
            unpack(&file[..], &seed, &mut back).unwrap();
            assert_eq!(back, sent);
            assert!(unpack(&file[..file.len() - 1], &seed, io::sink()).is_err());
        }
    }

    #[test]
    fn a_stream_that_ends_early_is_no_snapshot() {
        let whole = messages(&with_hash(&[7; 100]), 50);
        for length in 0..whole.trim_end().len() {
            assert!(pack(&whole.as_bytes()[..length], None, io::sink()).is_err(), "{length}");
        }
        let refused = pack(&br#"{"error": {"message": "stopping"}}"#[..], None, io::sink());
        assert!(refused.is_err_and(|error| error.to_string().contains("stopping")));
    }
}
