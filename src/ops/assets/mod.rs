//! Every file and image that a cluster's servers fetch: where it is published, and where they look.

mod charts;

use std::collections::BTreeSet;

use futures::future::try_join_all;
use nodeup_bundle::{AddonContent, Addons, Bundled, Checksum, Download, Egress, Upstream};
use serde::Serialize;
use serde_json::json;

use super::ClusterHandle;
use crate::addons::{self, CloudFacts};
use crate::bootstrap;
use crate::channel::Versions;
use crate::error::{Context, Result};
use crate::spec::{self, Resolved};

/// The keys are kops's.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Asset {
    pub canonical: String,
    pub download: String,
    /// A file's SHA-256, if the channel records it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha: Option<String>,
}

#[derive(Default)]
pub struct AssetList {
    pub images: BTreeSet<Asset>,
    pub files: BTreeSet<Asset>,
    /// The add-ons whose charts or manifests name further images.
    pub unrendered: Vec<String>,
}

impl AssetList {
    /// Works everything out twice, without and with the spec's mirrors, and pairs the results.
    pub async fn of(cluster: &ClusterHandle<'_>, render: bool) -> Result<Self> {
        let mirrored = &cluster.stored.manifests.view()?;
        let mut direct = mirrored.clone();
        direct.cluster.assets = spec::Assets::default();
        let pinned = cluster.applied().await?.versions;
        let mut versions = Versions::pin(&mirrored.cluster, pinned).await?;
        versions.complete(&mirrored.cluster, &addons::recent(&mirrored.cluster)).await?;
        let versions = &versions;

        let mut all = Self::default();
        let (files, images) = bootstrap::assets(&direct, versions)?;
        let (mirrored_files, mirrored_images) = bootstrap::assets(mirrored, versions)?;
        files.iter().zip(&mirrored_files).for_each(|(from, to)| all.add_file(from, to));
        images.into_iter().zip(mirrored_images).for_each(|(from, to)| all.add_image(from, to));

        let (direct, mirrored) = (addons_of(&direct, versions)?, addons_of(mirrored, versions)?);
        let helms = direct.helm.values().zip(mirrored.helm.values());
        helms.for_each(|(from, to)| all.add_file(from, to));
        let inner = bundled(&mirrored).map(async |(name, addon)| match &addon.upstream {
            Some(upstream) if render => charts::objects(name, upstream, &mirrored.kubernetes)
                .await
                .context(|| format!("could not list the images of {name}")),
            _ => Ok(Vec::new()),
        });
        let addons = bundled(&direct).zip(bundled(&mirrored)).zip(try_join_all(inner).await?);
        for (((name, from), (_, to)), inner) in addons {
            if let (Some(from), Some(to)) = (&from.upstream, &to.upstream) {
                all.add_file(file_of(from), file_of(to));
                all.unrendered.extend((!render).then(|| name.into()));
            }
            for image in charts::images(&json!([inner, to.patches, to.objects])) {
                all.add_image(image.into(), to.images.rewrite(image));
            }
        }
        Ok(all)
    }

    fn add_image(&mut self, canonical: String, download: String) {
        self.images.insert(Asset { canonical, download, sha: None });
    }

    fn add_file(&mut self, from: &Download, to: &Download) {
        let mut add = |from: &String, to: &String, sha| {
            self.files.insert(Asset { canonical: from.clone(), download: to.clone(), sha });
        };
        match (&from.checksum, &to.checksum) {
            (Checksum::File(sums), Checksum::File(mirrored_sums)) => {
                add(sums, mirrored_sums, None);
                add(&from.url, &to.url, None);
            }
            (Checksum::Sha256(sha), _) | (_, Checksum::Sha256(sha)) => {
                add(&from.url, &to.url, Some(sha.clone()));
            }
        }
    }
}

/// No file or image depends on the cloud, so it is not asked.
fn addons_of(spec: &Resolved, versions: &Versions) -> Result<Addons> {
    let facts = CloudFacts {
        auth_url: "",
        region: "",
        interface: "",
        balancers: None,
        storage: addons::Storage { takes_snapshots: true, ..Default::default() },
        credential_id: "",
        credential_secret: "",
        egress: &Egress::default(),
    };
    addons::build(spec, versions, &facts)
}

fn bundled(addons: &Addons) -> impl Iterator<Item = (&str, &Bundled)> {
    addons.list.iter().filter_map(|addon| match &addon.content {
        AddonContent::Bundled(bundled) => Some((addon.name.as_str(), &**bundled)),
        _ => None,
    })
}

fn file_of(upstream: &Upstream) -> &Download {
    let (Upstream::Chart { download, .. } | Upstream::Manifest(download)) = upstream;
    download
}
