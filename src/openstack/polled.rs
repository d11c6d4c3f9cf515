//! What a wait asks the cloud.

use std::collections::HashMap;
use std::time::Duration;

use super::{ApiError, Cloud, Identified, nova};

/// A server has last changed when its request arrived, which is before the wait began. The two
/// clocks may differ a little, too.
const HEAD_START: Duration = Duration::from_secs(60);

pub trait Polled: Clone + 'static {
    /// `None` if the project does not have it.
    async fn show(cloud: &Cloud, id: &str) -> Result<Option<Self>, ApiError>;

    /// By id, at least those that have changed `within` this time. `None` stands for a deleted one.
    async fn recent(
        cloud: &Cloud,
        within: Duration,
    ) -> Result<HashMap<String, Option<Self>>, ApiError>;
}

impl<T: Identified> Polled for T {
    async fn show(cloud: &Cloud, id: &str) -> Result<Option<Self>, ApiError> {
        <T as Identified>::show(cloud, id).await
    }

    async fn recent(cloud: &Cloud, _: Duration) -> Result<HashMap<String, Option<T>>, ApiError> {
        Ok(T::list(cloud).await?.into_iter().map(|it| (it.id().to_owned(), Some(it))).collect())
    }
}

impl Polled for nova::ServerState {
    async fn show(cloud: &Cloud, id: &str) -> Result<Option<Self>, ApiError> {
        nova::show_server(cloud, id).await
    }

    async fn recent(
        cloud: &Cloud,
        within: Duration,
    ) -> Result<HashMap<String, Option<Self>>, ApiError> {
        let since = cloud.now().saturating_sub(within + HEAD_START).unwrap_or_default();
        let changed = nova::changed_since(cloud, since).await?.into_iter();
        Ok(changed.map(|it| (it.id.clone(), (it.status != "DELETED").then_some(it))).collect())
    }
}
