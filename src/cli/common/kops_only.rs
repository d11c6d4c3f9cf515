//! The verbs and flags of kops that kopstack lacks, each with what to do instead.

use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgAction, ArgMatches};

use super::output::warn;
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
    ("toolbox", "addons", "list add-ons in spec.addons; `validate cluster` reports on them"),
    ("toolbox", "instance-selector", "`openstack flavor list` shows what machineType can be"),
    ("toolbox", "enroll clusterapi bundle", "servers join only through `create instancegroup`"),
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

/// Other tools' verbs, and the way to the same here.
const ELSEWHERE: &[(&str, &str)] = &[
    ("plan diff preview", "to preview:  kopstack update cluster [-f FILE]"),
    (
        "apply",
        "to store and apply:  kopstack replace --force -f FILE && kopstack update cluster --yes",
    ),
    ("destroy", "to see what would be deleted:  kopstack delete cluster NAME"),
    ("init", "to see what the cloud offers:  kopstack check cloud"),
    ("list ls", "to list the clusters:  kopstack get clusters"),
    (
        "scale",
        "to resize a group:  kopstack edit ig NAME --set spec.minSize=N --set spec.maxSize=N",
    ),
];

/// The flags of kops's `create cluster` that are for other clouds. The first takes no value.
const IDLE: &str = "disable-subnet-tags api-ssl-certificate api-loadbalancer-class \
    control-plane-tenancy master-tenancy node-tenancy gce-service-account project azure-admin-user \
    azure-resource-group-name azure-route-table-name azure-subscription-id azure-tenant-id \
    spotinst-product spotinst-orientation";

pub fn idle_flags() -> impl Iterator<Item = Arg> {
    IDLE.split_whitespace().enumerate().map(|(at, name)| {
        let flag = Arg::new(name).long(name).hide(true).action(ArgAction::Set);
        if at == 0 { flag.num_args(0..=1).require_equals(true) } else { flag }
    })
}

pub fn warn_of_idle(found: &ArgMatches) {
    let own = found.subcommand().and_then(|(_, verb)| verb.subcommand());
    let given = own.into_iter().flat_map(|(_, noun)| noun.ids());
    let idle = given.filter(|id| IDLE.split_whitespace().any(|name| *id == name));
    let idle = Vec::from_iter(idle.map(|id| format!("--{id}")));
    if !idle.is_empty() {
        warn(format_args!("no effect on OpenStack: {}", idle.join(", ")));
    }
}

/// `None` unless the mistake is a word of kops's or of another tool's.
pub fn explain(verb: &str, mistake: &clap::Error) -> Option<Error> {
    let stumbled = match mistake.kind() {
        ErrorKind::UnknownArgument => mistake.get(ContextKind::InvalidArg),
        ErrorKind::InvalidSubcommand => mistake.get(ContextKind::InvalidSubcommand),
        _ => None,
    };
    let stumbled = stumbled?.to_string();
    let is_in = |names: &str| names.split_whitespace().any(|name| name == stumbled);
    if let Some((_, way)) = ELSEWHERE.iter().find(|(names, _)| is_in(names) && verb.is_empty()) {
        return Some(Error::new(format!("kopstack has no `{stumbled}`")).hint(*way));
    }
    let (.., instead) = LACKING
        .iter()
        .find(|(place, names, _)| (*place == "*" || *place == verb) && is_in(names))?;
    let whole = format!("{verb} {stumbled}");
    Some(Error::new(format!("kopstack does not have kops's `{}`", whole.trim())).hint(*instead))
}

#[cfg(test)]
mod tests {
    use std::ffi::OsString;

    use super::*;
    use crate::cli::common::words::Line;

    #[test]
    fn each_is_really_lacking_and_is_explained() {
        let root = crate::cli::command();
        for (place, names, instead) in LACKING {
            for name in names.split_whitespace() {
                let line = format!("kopstack -v=1 {} {name}=x", place.replace('*', "get ig"));
                let line = if name.starts_with('-') { &line } else { line.trim_end_matches("=x") };
                let words = Vec::from_iter(line.split_whitespace().map(OsString::from));
                let mistake = root.clone().try_get_matches_from(&words).unwrap_err();
                let said =
                    explain(&Line::new(&root, &words).verb(), &mistake).expect(line).to_string();
                assert!(said.contains(name) && said.contains(instead), "{said}");
            }
        }
    }
}
