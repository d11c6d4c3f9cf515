//! `demo`

use std::fs;
use std::process::Stdio;

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use console::style;
use openssh_keys::{Data, PublicKey};

use crate::cli::common::playground::{NOTICE, Playground};
use crate::cli::common::say;
use crate::error::{Error, Result};
use crate::sandbox::Options;

const MANIFEST: &str = include_str!("demo.yaml");

/// What is about to happen, and the command. None may talk to Kubernetes: the addresses that the
/// sandbox hands out may be someone's on the real network.
const STEPS: [(&str, &str); 10] = [
    ("Store a kops manifest", "create -f cluster.yaml"),
    ("Add an SSH key", "create secret --name demo.k8s.local sshpublickey admin -i id.pub"),
    ("Preview: this writes nothing", "update cluster --name demo.k8s.local"),
    ("Build the cluster", "update cluster --name demo.k8s.local --yes"),
    ("Nothing is left to do", "update cluster --name demo.k8s.local"),
    (
        "Narrow who may reach the bastion; without --set this opens your editor",
        "edit cluster demo.k8s.local --unset spec.sshAccess --set spec.sshAccess=198.51.100.0/24",
    ),
    ("Preview the edit", "update cluster --name demo.k8s.local"),
    ("Apply it", "update cluster --name demo.k8s.local --yes"),
    ("Get a kubeconfig, here into a temporary file", "export kubeconfig demo.k8s.local --admin"),
    ("Delete everything", "delete cluster --name demo.k8s.local --yes"),
];

pub async fn run() -> Result<()> {
    let mut playground = Playground::open(Options::default()).await?;
    let home = playground.directory().to_owned();
    fs::write(home.join("cluster.yaml"), MANIFEST)?;
    fs::write(home.join("id.pub"), throwaway_ssh_key()?)?;

    say(NOTICE);
    for (purpose, line) in STEPS {
        say(style(format_args!("\n# {purpose}")).cyan());
        say(style(format_args!("$ kopstack {line}")).bold());
        let mut command = playground.command(std::env::current_exe()?.as_os_str());
        command.args(line.split(' ')).current_dir(&home).env("HOME", &home).stdin(Stdio::null());
        let code = playground.run(&mut command).await?;
        if code != 0 {
            return Err(Error::new(format!("the demo stopped: this step ended with code {code}")));
        }
    }
    say("\nTo try commands of your own on such a cloud:  kopstack sandbox");
    Ok(())
}

fn throwaway_ssh_key() -> Result<String> {
    let key = Ed25519KeyPair::generate()?.public_key().as_ref().to_vec();
    Ok(PublicKey { options: None, data: Data::Ed25519 { key }, comment: None }.to_key_format())
}
