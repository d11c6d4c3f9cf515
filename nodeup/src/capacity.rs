//! How big this server is, as the kubelet will count it.

use std::fs;

use anyhow::{Context, Result};

#[derive(Clone, Copy)]
pub struct Capacity {
    pub cores: u64,
    pub memory_mib: u64,
}

impl Capacity {
    pub fn measure() -> Result<Self> {
        let memory = fs::read_to_string("/proc/meminfo").context("cannot read /proc/meminfo")?;
        let total = memory.lines().find_map(|line| line.strip_prefix("MemTotal:"));
        let kib = total.and_then(|total| total.split_whitespace().next()?.parse::<u64>().ok());
        let cores = std::thread::available_parallelism().context("cannot count the cores")?;
        Ok(Self {
            cores: cores.get().try_into()?,
            memory_mib: kib.context("/proc/meminfo has no MemTotal")? / 1024,
        })
    }
}
