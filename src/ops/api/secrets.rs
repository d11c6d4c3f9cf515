//! Has the API servers encrypt every Secret with their current key.

use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::json;

use super::Kubernetes;
use crate::error::Result;
use crate::kubernetes::objects::Metadata;

const AT_ONCE: usize = 4;

#[derive(Deserialize)]
struct Secret {
    metadata: Metadata,
}

impl Kubernetes<'_> {
    /// An empty patch changes nothing, but an API server stores anew what an older key encrypted.
    /// Returns how many there are.
    pub(in crate::ops) async fn rewrite_secrets(&self) -> Result<usize> {
        let secrets: Vec<Secret> =
            self.call(async |client| client.list("/api/v1/secrets").await).await?;
        let rewrite = async |Secret { metadata: Metadata { namespace, name, .. } }: &Secret| {
            let path = format!("/api/v1/namespaces/{namespace}/secrets/{name}");
            self.call(async |client| client.patch(&path, &json!({})).await).await.map(drop)
        };
        let rewrites = stream::iter(&secrets).map(rewrite).buffer_unordered(AT_ONCE);
        rewrites.try_collect::<()>().await.map(|()| secrets.len())
    }
}
