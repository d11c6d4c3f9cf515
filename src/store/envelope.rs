//! The format of a document: JSON that names its kind and its format version.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::StoreDocument;
use crate::error::{Error, Result};

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    kind: String,
    format: u32,
    /// Its number in the ledger.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    serial: Option<u64>,
    data: T,
}

pub fn encode<D: StoreDocument>(data: &D) -> Result<Vec<u8>> {
    encode_numbered(data, None)
}

pub fn encode_numbered<D: StoreDocument>(data: &D, serial: Option<u64>) -> Result<Vec<u8>> {
    let envelope = Envelope { kind: D::NAME.into(), format: data.format(), serial, data };
    let mut bytes = serde_json::to_vec_pretty(&envelope)?;
    bytes.push(b'\n');
    Ok(bytes)
}

/// Its number in the ledger, if it has one.
pub fn serial(bytes: &[u8]) -> Option<u64> {
    serde_json::from_slice::<serde_json::Value>(bytes).ok()?["serial"].as_u64()
}

/// Refuses what a newer kopstack wrote, whatever else may be wrong with it.
pub fn refuse_beyond(known: u32, bytes: &[u8], url: &str) -> Result<()> {
    #[derive(Deserialize)]
    struct Version {
        format: u64,
    }
    match serde_json::from_slice(bytes) {
        Ok(Version { format }) if format > known.into() => {
            let version = env!("CARGO_PKG_VERSION");
            Err(Error::new(format!("{url} was written by a newer kopstack"))
                .detail(format!("its format is {format}; kopstack {version} reads up to {known}"))
                .hint("upgrade kopstack"))
        }
        _ => Ok(()),
    }
}

pub fn decode<D: StoreDocument>(bytes: &[u8], url: &str, cure: &str) -> Result<D> {
    refuse_beyond(D::FORMAT, bytes, url)?;
    let damaged = |how: String| Error::new(format!("{url} is damaged: {how}")).hint(cure);
    // serde's own words would quote the content, which may be a key.
    let unreadable = |error: serde_json::Error| {
        let place = format!("line {}, column {}", error.line(), error.column());
        damaged(match error.classify() {
            serde_json::error::Category::Eof => {
                format!("it is cut off after {} bytes", bytes.len())
            }
            serde_json::error::Category::Data => format!("its content is wrong at {place}"),
            _ => format!("it is not JSON at {place}"),
        })
    };
    let Envelope { kind, data: IgnoredAny, .. } =
        serde_json::from_slice(bytes).map_err(unreadable)?;
    if kind != D::NAME {
        return Err(damaged(format!("it holds {kind:?}, not {:?}", D::NAME)));
    }
    Ok(serde_json::from_slice::<Envelope<D>>(bytes).map_err(unreadable)?.data)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Serialize, Deserialize)]
    struct Count(u32);

    impl StoreDocument for Count {
        const NAME: &str = "count";
        const FORMAT: u32 = 2;
    }

    fn error(bytes: &[u8]) -> String {
        decode::<Count>(bytes, "x", "restore it").unwrap_err().to_string()
    }

    #[test]
    fn every_truncation_is_noticed() {
        let encoded = encode(&Count(1234)).unwrap();
        assert_eq!(decode::<Count>(&encoded, "x", "").unwrap().0, 1234);
        for length in 0..encoded.len() - 1 {
            assert!(error(&encoded[..length]).contains(&format!("cut off after {length} bytes")));
        }
    }

    #[test]
    fn fuzz_envelopes() {
        let encoded = String::from_utf8(encode(&Count(1234)).unwrap()).unwrap();
        crate::fuzz::parser(1000, &[&encoded], |text| {
            if let Err(error) = decode::<Count>(text.as_bytes(), "x", "restore it") {
                assert!(
                    error.to_string().starts_with("x ") && error.to_string().contains("hint: ")
                );
            }
        });
    }

    #[test]
    fn a_newer_format_is_refused_whatever_its_shape() {
        assert!(error(br#"{"format": 3, "parts": []}"#).contains("written by a newer kopstack"));
    }

    #[test]
    fn wrong_content_is_located_but_not_quoted() {
        let message = error(br#"{"kind": "count", "format": 2, "data": "hunter2"}"#);
        assert!(message.contains("wrong at line 1") && !message.contains("hunter2"), "{message}");
        assert!(error(br#"{"kind": "keys", "format": 1, "data": 1}"#).contains("holds \"keys\""));
    }
}
