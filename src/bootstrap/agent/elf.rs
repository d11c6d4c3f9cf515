//! What a Linux program's header says of where it can run.

use crate::error::{Error, Result};

/// The magic number, 64 bits, little-endian.
const START: &[u8] = b"\x7fELF\x02\x01";
const SEGMENT_TO_LOAD: usize = 1;
const SEGMENT_NAMING_A_LOADER: usize = 3;

/// The architecture of a static program, in Go's words.
pub fn architecture(program: &[u8]) -> Result<&'static str> {
    let cut_short = || Error::new("it is cut short or damaged");
    let number = |base: usize, offset: usize, length: usize| {
        let bytes = program.get(base..).and_then(|rest| rest.get(offset..offset + length));
        let bytes = bytes.ok_or_else(cut_short)?.iter().rev();
        Ok::<_, Error>(bytes.fold(0, |number, &byte| number << 8 | usize::from(byte)))
    };
    if !program.starts_with(START) {
        return Err(Error::new("it is not a 64-bit Linux program"));
    }
    let (table, entry_size, entries) = (number(0, 32, 8)?, number(0, 54, 2)?, number(0, 56, 2)?);
    for entry in (0..entries).map(|at| table.saturating_add(at * entry_size)) {
        let end = number(entry, 8, 8)?.saturating_add(number(entry, 32, 8)?);
        match number(entry, 0, 4)? {
            SEGMENT_NAMING_A_LOADER => {
                return Err(Error::new(
                    "it is linked dynamically, and servers may lack its libraries",
                ));
            }
            SEGMENT_TO_LOAD if end > program.len() => return Err(cut_short()),
            _ => {}
        }
    }
    match number(0, 18, 2)? {
        62 => Ok("amd64"),
        183 => Ok("arm64"),
        _ => Err(Error::new("it is for neither amd64 nor arm64")),
    }
}
