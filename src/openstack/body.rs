//! What a request sends. It can be sent any number of times.

use std::io::{self, Read};

use bytes::{Buf, Bytes};
use flate2::bufread::DeflateDecoder;

const CHUNK: u64 = 64 << 10;

#[derive(Clone)]
pub enum Body {
    Plain(Bytes),
    /// It is inflated to `length` bytes on its way out, so that it is never in memory as a whole.
    Deflated {
        bytes: &'static [u8],
        length: usize,
    },
}

impl<T: Into<Bytes>> From<T> for Body {
    fn from(content: T) -> Self {
        Self::Plain(content.into())
    }
}

impl Body {
    pub fn length(&self) -> usize {
        match self {
            Self::Plain(bytes) => bytes.len(),
            Self::Deflated { length, .. } => *length,
        }
    }

    pub fn reader(&self) -> Box<dyn Read + Send> {
        match self {
            Self::Plain(bytes) => Box::new(bytes.clone().reader()),
            Self::Deflated { bytes, .. } => Box::new(DeflateDecoder::new(*bytes)),
        }
    }

    pub(super) fn for_one_request(&self) -> reqwest::Body {
        if let Self::Plain(bytes) = self {
            return bytes.clone().into();
        }
        let mut reader = self.reader();
        let next = move || -> Option<io::Result<Vec<u8>>> {
            let mut chunk = Vec::new();
            let read = reader.by_ref().take(CHUNK).read_to_end(&mut chunk);
            read.map(|count| (count > 0).then_some(chunk)).transpose()
        };
        reqwest::Body::wrap_stream(futures::stream::iter(std::iter::from_fn(next)))
    }
}
