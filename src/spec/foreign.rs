//! Values that mean something only on another cloud, in fields that do have an effect here.

/// By the end of a field's path.
const VALUES: &[(&str, &str)] = &[
    (".cilium.ipam", "eni azure alibabacloud"),
    (".cidrAllocatorType", "CloudAllocator IPAMFromCloud IPAMFromCluster"),
    (".kubelet.cloudProvider", "aws azure gce"),
    (".masterKubelet.cloudProvider", "aws azure gce"),
    (".kubeControllerManager.cloudProvider", "aws azure gce"),
];

/// In the lists of who may connect.
const ACCESS_LISTS: [&str; 3] =
    ["spec.kubernetesApiAccess[", "spec.sshAccess[", "spec.nodePortAccess["];

/// Says what passing the value over means, if it is another cloud's.
pub fn consequence(path: &str, value: &str) -> Option<&'static str> {
    if value.starts_with("pl-") && ACCESS_LISTS.iter().any(|list| path.starts_with(list)) {
        return Some("it lets nobody in; list the prefix list's CIDRs in its place");
    }
    let fits = |(end, values): &(&str, &str)| {
        path.ends_with(end) && values.split(' ').any(|it| it == value)
    };
    VALUES.iter().any(fits).then_some("the default is used")
}
