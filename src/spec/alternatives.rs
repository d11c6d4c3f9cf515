//! What to do in place of the fields of kops that have no effect here, or are refused.

/// By the end of a field's path. Every refused field has one, unless it is one of a choice.
const ALTERNATIVES: &[(&str, &str)] = &[
    (".nvidiaGPU", "install NVIDIA's GPU Operator, whose drop-in file containerd reads"),
    (".containerd.gvisor", "install runsc with a hook and name it in `configAdditions`"),
    (".installNerdCtl", "use crictl, or install nerdctl with a hook"),
    ("spec.docker", "move its settings to `spec.containerd`"),
    ("spec.nodeAuthorization", "rely on the certificate that each node is given at boot"),
    ("spec.isolateMasters", "keep pods off the control planes by their taint"),
    (".authentication.kopeio", "use `kubeAPIServer.oidcIssuerURL`, or `authenticationConfigFile`"),
    (".cilium.etcdManaged", "let Cilium keep its identities in custom resources"),
    (".encrypted .encryptedVolume .rootVolumeEncryption", "choose an encrypted volume type"),
    (
        "spec.serviceAccountIssuerDiscovery",
        "set `kubeAPIServer.serviceAccountIssuer`, and publish the documents yourself",
    ),
    ("spec.additionalNetworkCIDRs", "widen `networkCIDR` to hold all subnets"),
    (".loadBalancer.additionalSecurityGroups", "use `kubernetesApiAccess`"),
    (".loadBalancer.sslCertificate", "name the API in `additionalSans`"),
];

pub fn of(path: &str) -> Option<&'static str> {
    let fits = |ends: &str| ends.split(' ').any(|end| path.ends_with(end));
    ALTERNATIVES.iter().find(|(ends, _)| fits(ends)).map(|(_, way)| *way)
}

#[cfg(test)]
mod tests {
    use crate::spec::{Field, Kind, Shape};

    fn refused(shape: &Shape, path: &str) -> Vec<String> {
        match shape {
            Shape::List(item) => refused(item, &format!("{path}[]")),
            Shape::Block(block) => Vec::from_iter(block.fields.iter().flat_map(|(name, field)| {
                match (field, format!("{path}.{name}")) {
                    (Field::Refused, path) if !block.exclusive => vec![path],
                    (field, path) => refused(field.shape(), &path),
                }
            })),
            _ => Vec::new(),
        }
    }

    #[test]
    fn every_refusal_names_an_alternative() {
        let specs =
            [Kind::Cluster, Kind::InstanceGroup].map(|it| it.shape().child("spec").unwrap());
        let mut paths = Vec::from_iter(specs.iter().flat_map(|spec| refused(spec, "spec")));
        assert!(paths.len() > 5);
        paths.retain(|path| super::of(path).is_none());
        assert_eq!(paths, [""; 0]);
    }
}
