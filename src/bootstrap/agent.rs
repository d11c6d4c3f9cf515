//! The nodeup programs: those that build.rs has embedded, and those given with `--nodeup`.

mod elf;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use nodeup_bundle::AGENT;

use crate::crypto::sha256;
use crate::error::{Context, Error, Result};
use crate::openstack::Body;

macro_rules! embedded {
    ($arch:literal) => {
        Agent {
            sha256: include_str!(concat!(env!("OUT_DIR"), "/nodeup-", $arch, ".sha256")),
            content: include_bytes!(concat!(env!("OUT_DIR"), "/nodeup-", $arch, ".deflate")),
            inflated_length: Some(include!(concat!(env!("OUT_DIR"), "/nodeup-", $arch, ".length"))),
        }
    };
}

/// The hash is empty where none could be built.
static AMD64: Agent = embedded!("amd64");
static ARM64: Agent = embedded!("arm64");
/// The programs given with `--nodeup` and their hashes, by architecture. They replace the embedded
/// ones.
static SUPPLIED: OnceLock<BTreeMap<&str, (String, Vec<u8>)>> = OnceLock::new();

/// Well above a build with debugging information.
const LARGEST: u64 = 256 << 20;
const SOURCE: &str =
    "take it from this version's release archive, or build it as docs/how-to/install.md says";

#[derive(Clone, Copy)]
pub struct Agent {
    pub sha256: &'static str,
    content: &'static [u8],
    /// Absent if the content is not deflated.
    inflated_length: Option<usize>,
}

impl Agent {
    /// It neither inflates nor hashes anything, so every preview may call it.
    pub fn for_architecture(arch: &str) -> Result<Self> {
        let embedded = if arch == "arm64" { ARM64 } else { AMD64 };
        match SUPPLIED.get().and_then(|programs| programs.get(arch)) {
            Some((sha256, content)) => Ok(Self { sha256, content, inflated_length: None }),
            None if embedded.sha256.is_empty() => {
                Err(Error::new(format!("this kopstack carries no nodeup for {arch} servers"))
                    .hint(format!("pass --nodeup FILE; {SOURCE}")))
            }
            None => Ok(embedded),
        }
    }

    pub fn program(&self) -> Body {
        match self.inflated_length {
            Some(length) => Body::Deflated { bytes: self.content, length },
            None => self.content.into(),
        }
    }
}

pub fn supply(files: &[PathBuf]) -> Result<()> {
    let mut programs = BTreeMap::new();
    for file in files {
        let read = read(file).context(|| format!("cannot use {} as nodeup", file.display()));
        let (arch, program) = read.map_err(|error| error.hint(SOURCE))?;
        if programs.insert(arch, (sha256(&program), program)).is_some() {
            return Err(Error::new(format!("--nodeup names two programs for {arch}"))
                .hint("give one for each architecture"));
        }
    }
    SUPPLIED.get_or_init(|| programs);
    Ok(())
}

fn read(file: &Path) -> Result<(&'static str, Vec<u8>)> {
    let mut program = Vec::new();
    if File::open(file)?.take(LARGEST).read_to_end(&mut program)? as u64 == LARGEST {
        return Err(Error::new(format!("it is larger than {} MiB", LARGEST >> 20)));
    }
    let arch = elf::architecture(&program)?;
    // Any other program would show only as servers that never join.
    if !program.windows(AGENT.len()).any(|text| text == AGENT.as_bytes()) {
        return Err(Error::new(format!("it is not {AGENT}")));
    }
    Ok((arch, program))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_embedded_program_inflates_to_what_its_hash_says() {
        for agent in [AMD64, ARM64] {
            let mut program = Vec::new();
            agent.program().reader().read_to_end(&mut program).unwrap();
            assert_eq!(program.len(), agent.program().length());
            let hash = if program.is_empty() { String::new() } else { sha256(&program) };
            assert_eq!(hash, agent.sha256);
        }
    }
}
