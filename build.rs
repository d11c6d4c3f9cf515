//! Builds nodeup as a static program and embeds it, so that nothing has to be hosted anywhere.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use flate2::Compression;
use flate2::write::DeflateEncoder;
use sha2::{Digest, Sha256};

/// Nova's architectures, by Go's names and by Rust's.
const ARCHITECTURES: [(&str, &str); 2] = [("amd64", "x86_64"), ("arm64", "aarch64")];

fn main() -> io::Result<()> {
    tell("rerun-if-changed=build.rs")?;
    if env::var_os("CARGO_FEATURE_CLI").is_none() {
        // This is the build of nodeup alone.
        return Ok(());
    }
    let out = PathBuf::from(variable("OUT_DIR")?);
    let host = variable("HOST")?;
    for (arch, cpu) in ARCHITECTURES {
        let supplied = format!("KOPSTACK_NODEUP_{}", arch.to_uppercase());
        tell(&format!("rerun-if-env-changed={supplied}"))?;
        let program = match env::var(&supplied) {
            Ok(path) if path.is_empty() => Vec::new(),
            Ok(path) => {
                tell(&format!("rerun-if-changed={path}"))?;
                fs::read(&path).or_else(|error| fail(&format!("{supplied}={path}: {error}")))?
            }
            Err(_) if host.starts_with(cpu) && host.contains("-linux-") => {
                build(&host, &out, &supplied)?
            }
            Err(_) => Vec::new(),
        };
        embed(&program, &out.join(format!("nodeup-{arch}")))?;
    }
    Ok(())
}

/// The hash is that of the program itself, and empty where there is none.
fn embed(program: &[u8], path: &Path) -> io::Result<()> {
    // A debug build would spend more time on compressing and inflating than its size is worth.
    let level = if is_release()? { Compression::best() } else { Compression::none() };
    let mut deflated = DeflateEncoder::new(Vec::new(), level);
    deflated.write_all(program)?;
    fs::write(path.with_extension("deflate"), deflated.finish()?)?;
    fs::write(path.with_extension("length"), program.len().to_string())?;
    let hash =
        if program.is_empty() { String::new() } else { format!("{:x}", Sha256::digest(program)) };
    fs::write(path.with_extension("sha256"), hash)
}

fn is_release() -> io::Result<bool> {
    Ok(variable("PROFILE")? == "release")
}

fn build(target: &str, out: &Path, supplied: &str) -> io::Result<Vec<u8>> {
    for path in ["nodeup", "Cargo.toml", "Cargo.lock"] {
        tell(&format!("rerun-if-changed={path}"))?;
    }
    // OUT_DIR is `<target dir>/<profile>/build/<package>/out`, and differs between check, clippy
    // and test. One directory beside the profiles serves them all.
    let directory = out.ancestors().nth(4).unwrap_or(out).join("nodeup");
    let (profile, folder) = if is_release()? { ("release", "release") } else { ("dev", "debug") };
    let mut cargo = Command::new(variable("CARGO")?);
    cargo.args(["build", "--bin=nodeup", "--no-default-features", "--features=nodeup"]);
    cargo.args(["--profile", profile]);
    // Without an explicit target the flag below would reach procedural macros too.
    cargo.args(["--target", target, "--target-dir"]).arg(&directory);
    if variable("TARGET")? == target {
        cargo.args(aws_lc_override(target).into_iter().flatten());
    }
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+crt-static");
    cargo.env("CARGO_PROFILE_DEV_STRIP", "symbols").env("CARGO_INCREMENTAL", "0");
    // What describes this build must not leak into that one.
    for (name, _) in env::vars_os() {
        let leaks = [
            "CARGO_CFG_",
            "CARGO_FEATURE_",
            "CLIPPY_",
            "RUSTC_WORKSPACE_WRAPPER",
            "CARGO_BUILD_BUILD_DIR",
        ];
        if leaks.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    let output = cargo.output()?;
    if output.status.success() {
        return fs::read(directory.join(target).join(folder).join("nodeup"));
    }
    let said = String::from_utf8_lossy(&output.stderr);
    // Progress lines come first. A cargo that was killed prints no error at all.
    let cause = said.find("\nerror").map_or(&*said, |at| &said[at..]).trim();
    let cause = Vec::from_iter(cause.lines().take(30)).join("\n");
    fail(&format!(
        "could not build nodeup, the node agent, as a static program ({}):\n{cause}\n\
         hint: it needs a static C library (glibc-static on Fedora and RHEL), and its crates\n\
         hint: or set {supplied} to a nodeup that is built already, or to '' to embed none",
        output.status
    ))
}

/// Arguments that make cargo link the aws-lc that this build has compiled, by putting what its
/// build script printed in that script's place. There are none for a system's own aws-lc.
fn aws_lc_override(target: &str) -> Option<Vec<String>> {
    let exported = |key: &str| {
        let is_it = |name: &str| name.starts_with("DEP_AWS_LC_RS_") && name.ends_with(key);
        env::vars_os().find(|(name, _)| name.to_str().is_some_and(is_it))?.1.into_string().ok()
    };
    let library = exported("_LIBCRYPTO")?;
    let table = format!("target.{target}.{}", library.strip_suffix("_crypto")?);
    let printed =
        fs::read_to_string(Path::new(&exported("_ROOT")?).with_file_name("output")).ok()?;
    let values = |key: &str| {
        let prefix = format!("cargo:{key}=");
        Vec::from_iter(printed.lines().filter_map(|line| line.strip_prefix(&prefix)))
    };
    let lists = ["rustc-cfg", "rustc-link-lib", "rustc-link-search"]
        .map(|key| format!("--config={table}.{key}={:?}", values(key)));
    let include = format!("--config={table}.include={:?}", exported("_INCLUDE")?);
    Some(lists.into_iter().chain([include]).collect())
}

/// Cargo shows these lines and fails the build when this script ends.
fn fail(message: &str) -> io::Result<Vec<u8>> {
    message.lines().try_for_each(|line| tell(&format!("error={line}"))).map(|()| Vec::new())
}

fn variable(name: &str) -> io::Result<String> {
    env::var(name).map_err(|error| io::Error::other(format!("{name}: {error}")))
}

fn tell(instruction: &str) -> io::Result<()> {
    writeln!(io::stdout(), "cargo::{instruction}")
}
