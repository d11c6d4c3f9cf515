//! Packs the snapshot that etcd's gateway streams into a gzipped file, and unpacks such a file.

use std::io::{self, BufReader, Read, Write};

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::digest::{self, SHA256, SHA256_OUTPUT_LEN};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::{GzDecoder, GzEncoder};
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

/// etcd ends the stream with the database's hash. It stays in the file, where etcdutl checks it again.
pub fn pack(messages: impl Read, to: impl Write) -> Result<Packed> {
    let mut database =
        HashingWriter::new(GzEncoder::new(HashingWriter::new(to), Compression::fast()));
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
    let HashingWriter { size, hash, .. } = gzip.finish()?;
    Ok(Packed { size, sha256: hex::encode(hash.finish()), database_size })
}

pub fn unpack(mut packed: impl Read, sha256: &str, to: impl Write) -> Result<()> {
    let mut hashing = HashingWriter::new(GzDecoder::new(to));
    io::copy(&mut packed, &mut hashing)?;
    ensure!(hex::encode(hashing.hash.finish()) == sha256, "it does not match its recorded hash");
    Ok(hashing.to.try_finish()?)
}

#[cfg(test)]
mod tests {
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
        for each in [1, 32, 100, 132] {
            let (mut file, mut back) = (Vec::new(), Vec::new());
            let packed = pack(messages(&sent, each).as_bytes(), &mut file).unwrap();
            assert_eq!((packed.size, packed.database_size), (file.len() as u64, 100));
            unpack(&file[..], &packed.sha256, &mut back).unwrap();
            assert_eq!(back, sent);
            assert!(unpack(&file[..file.len() - 1], &packed.sha256, io::sink()).is_err());
        }
    }

    #[test]
    fn a_stream_that_ends_early_is_no_snapshot() {
        let whole = messages(&with_hash(&[7; 100]), 50);
        for length in 0..whole.trim_end().len() {
            assert!(pack(&whole.as_bytes()[..length], io::sink()).is_err(), "{length}");
        }
        let refused = pack(&br#"{"error": {"message": "stopping"}}"#[..], io::sink());
        assert!(refused.is_err_and(|error| error.to_string().contains("stopping")));
    }
}
