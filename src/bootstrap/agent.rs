//! The nodeup programs that build.rs has embedded.

use crate::error::{Error, Result};

/// Empty where none could be built.
static AMD64: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/nodeup-amd64"));
static ARM64: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/nodeup-arm64"));

pub struct Agent {
    pub program: &'static [u8],
    pub sha256: String,
}

impl Agent {
    pub fn for_architecture(arch: &str) -> Result<Self> {
        embedded(arch).map(|program| Self { program, sha256: super::sha256(program) })
    }

    /// Its name in the state store.
    pub fn blob(&self) -> String {
        format!("nodeup-{}", self.sha256)
    }
}

pub fn embedded(arch: &str) -> Result<&'static [u8]> {
    let program = if arch == "arm64" { ARM64 } else { AMD64 };
    if program.is_empty() {
        let variable = format!("KOPSTACK_NODEUP_{}", arch.to_uppercase());
        return Err(Error::new(format!(
            "this kopstack was built without nodeup for {arch} servers"
        ))
        .hint(format!("build it on Linux {arch}, or with {variable} naming a static nodeup")));
    }
    Ok(program)
}
