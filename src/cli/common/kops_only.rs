//! The verbs and flags of kops that kopstack lacks, each with what to do instead.

use std::ffi::OsString;

use clap::Command;
use clap::error::{ContextKind, ErrorKind};

use crate::error::Error;

/// The command, its missing flags or subcommands, and the alternative. "*" is any command.
const LACKING: &[(&str, &str, &str)] = &[
    ("", "set unset", "use `edit cluster` or `edit instancegroup` with --set or --unset"),
    ("", "describe", "use `get keypairs -o yaml` or `get secrets`"),
    (
        "*",
        "--alsologtostderr --alsologtostderrthreshold --logtostderr --stderrthreshold --vmodule \
         --legacy_stderr_threshold_behavior --add_dir_header --log_backtrace_at --log_dir \
         --log_file --log_file_max_size --one_output --skip_headers --skip_log_headers",
        "the log always goes to stderr, and -v sets its level",
    ),
    ("completion", "--no-descriptions", "leave it out; the shell's settings decide what is shown"),
    (
        "create cluster",
        "--api-ssl-certificate --api-loadbalancer-class --control-plane-tenancy --master-tenancy \
         --node-tenancy --disable-subnet-tags --gce-service-account --project --azure-admin-user \
         --azure-resource-group-name --azure-route-table-name --azure-subscription-id \
         --azure-tenant-id --spotinst-product --spotinst-orientation",
        "it is for other clouds; leave it out",
    ),
    ("create cluster", "--ipv6", "pods and servers use IPv4; leave it out"),
    ("create cluster", "--instance-manager", "groups have the size that their minSize gives"),
    ("create cluster", "--encrypt-etcd-storage", "give an encrypted type as --etcd-storage-type"),
    (
        "create cluster",
        "--discovery-store --discovery-service",
        "set spec.kubeAPIServer.serviceAccountIssuer, and publish the documents yourself",
    ),
    ("create cluster", "--container-runtime", "it is always containerd; leave it out"),
    ("create cluster", "--add", "store further objects with `kopstack create -f FILE`"),
    ("create cluster", "--out", "there is no Terraform target; --dry-run prints the manifests"),
    (
        "create secret",
        "ciliumpassword weavepassword",
        "store the Secret kube-system/cilium-ipsec-keys with `create -f`, or use WireGuard",
    ),
    ("delete cluster", "--external --region", "for a cluster whose state is lost, use --id"),
    (
        "get assets",
        "--copy",
        "give the output of `get assets --render -o json` to curl, and crane or skopeo",
    ),
    ("toolbox", "template", "render with any template tool, and pipe into `kopstack replace -f -`"),
    ("toolbox", "addons", "list add-ons in spec.addons; `validate cluster` reports on them"),
    ("toolbox", "instance-selector", "`openstack flavor list` shows what machineType can be"),
    ("toolbox", "enroll clusterapi bundle", "servers join only through `create instancegroup`"),
    (
        "toolbox dump",
        "--max-nodes --node-dump-timeout",
        "--dir gathers every server's console log from Nova, without SSH",
    ),
    (
        "update cluster",
        "--out",
        "there is no Terraform target; --save-plan writes a plan to review",
    ),
    (
        "validate cluster",
        "--max-unready-nodes",
        "-o json lists each failure, for a script to weigh",
    ),
    (
        "version",
        "--server",
        "the store records formats, not releases; `get revisions` shows who wrote",
    ),
];

/// `None` unless the mistake is one of kops's words.
pub fn explain(root: &Command, words: &[OsString], mistake: &clap::Error) -> Option<Error> {
    let stumbled = match mistake.kind() {
        ErrorKind::UnknownArgument => mistake.get(ContextKind::InvalidArg),
        ErrorKind::InvalidSubcommand => mistake.get(ContextKind::InvalidSubcommand),
        _ => None,
    };
    let stumbled = stumbled?.to_string();
    let (mut command, mut path) = (root, Vec::new());
    for word in words {
        if let Some(inner) = command.find_subcommand(word) {
            path.push(inner.get_name());
            command = inner;
        }
    }
    let path = path.join(" ");
    let (.., instead) = LACKING.iter().find(|(place, names, _)| {
        (*place == "*" || *place == path) && names.split_whitespace().any(|name| name == stumbled)
    })?;
    let whole = format!("{path} {stumbled}");
    Some(Error::new(format!("kopstack does not have kops's `{}`", whole.trim())).hint(*instead))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_is_really_lacking_and_is_explained() {
        let root = crate::cli::command();
        for (place, names, instead) in LACKING {
            for name in names.split_whitespace() {
                let line = format!("kopstack -v=1 {} {name}=x", place.replace('*', "get ig"));
                let line = if name.starts_with('-') { &line } else { line.trim_end_matches("=x") };
                let words = Vec::from_iter(line.split_whitespace().map(OsString::from));
                let mistake = root.clone().try_get_matches_from(&words).unwrap_err();
                let said = explain(&root, &words, &mistake).expect(line).to_string();
                assert!(said.contains(name) && said.contains(instead), "{said}");
            }
        }
    }
}
