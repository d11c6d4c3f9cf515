//! The programs and images that bundles name.

use nodeup_bundle::{Download, HookAction};

use super::{autoscaler, bundle, components, host};
use crate::channel::Versions;
use crate::error::Result;
use crate::spec::{Resolved, Role};

/// For both architectures, and in an order that does not depend on the mirrors.
pub fn assets(spec: &Resolved, versions: &Versions) -> Result<(Vec<Download>, Vec<String>)> {
    let cluster = &spec.cluster;
    let assets = &versions.assets(&cluster.assets);
    let mut files = Vec::new();
    let mut images = vec![
        components::api_server(cluster, assets)?.image,
        components::controller_manager(cluster, assets)?.image,
        components::scheduler(cluster, assets)?.image,
    ];
    images.extend(autoscaler::component(cluster, assets)?.map(|it| it.image));
    for etcd in &cluster.etcd_clusters {
        images.push(bundle::etcd_image(etcd, assets)?);
    }
    for group in spec.groups.iter().filter(|group| group.role != Role::Bastion) {
        let settings = &host::containerd_settings(cluster, group)?;
        for arch in ["amd64", "arm64"] {
            let programs = host::programs(settings, group.role, assets, arch)?;
            files.extend(programs.into_iter().map(|program| program.download));
        }
        images.extend(host::containerd(settings, assets)?.map(|it| it.sandbox_image));
        for hook in host::hooks(cluster, group, assets) {
            if let HookAction::Container { image, .. } = hook.action {
                images.push(image);
            }
        }
    }
    Ok((files, images))
}
