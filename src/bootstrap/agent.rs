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

/// Empty where none could be built.
static AMD64: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/nodeup-amd64"));
static ARM64: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/nodeup-arm64"));
/// The programs given with `--nodeup`, by architecture. They replace the embedded ones.
static SUPPLIED: OnceLock<BTreeMap<&str, Vec<u8>>> = OnceLock::new();

/// Well above a build with debugging information.
const LARGEST: u64 = 256 << 20;
const SOURCE: &str =
    "take it from this version's release archive, or build it as docs/install.md says";

pub struct Agent {
    pub program: &'static [u8],
    pub sha256: String,
}

impl Agent {
    pub fn for_architecture(arch: &str) -> Result<Self> {
        program(arch).map(|program| Self { program, sha256: sha256(program) })
    }
}

pub fn supply(files: &[PathBuf]) -> Result<()> {
    let mut programs = BTreeMap::new();
    for file in files {
        let read = read(file).context(|| format!("cannot use {} as nodeup", file.display()));
        let (arch, program) = read.map_err(|error| error.hint(SOURCE))?;
        if programs.insert(arch, program).is_some() {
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

pub fn program(arch: &str) -> Result<&'static [u8]> {
    let embedded = if arch == "arm64" { ARM64 } else { AMD64 };
    match SUPPLIED.get().and_then(|programs| programs.get(arch)) {
        Some(supplied) => Ok(supplied),
        None if embedded.is_empty() => {
            Err(Error::new(format!("this kopstack carries no nodeup for {arch} servers"))
                .hint(format!("pass --nodeup FILE; {SOURCE}")))
        }
        None => Ok(embedded),
    }
}
