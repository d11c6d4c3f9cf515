//! User data as Nova takes it.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;

/// The most that Nova takes of what [`encode`] returns.
pub const LIMIT: usize = 65535;

pub fn fits_uncompressed(text: &str) -> bool {
    text.len() <= LIMIT / 4 * 3
}

/// What fits stays readable. cloud-init unpacks the rest by itself.
pub fn encode(text: &str) -> io::Result<String> {
    if fits_uncompressed(text) {
        return Ok(BASE64_STANDARD.encode(text));
    }
    let mut packer = GzEncoder::new(Vec::new(), Compression::best());
    packer.write_all(text.as_bytes())?;
    Ok(BASE64_STANDARD.encode(packer.finish()?))
}
