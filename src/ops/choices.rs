//! What a new cluster can be made of.

use crate::error::Result;
use crate::openstack::{Cloud, Listed, glance, neutron, nova};

/// The names of those that are available, sorted.
pub async fn zones(cloud: &Cloud) -> Result<Vec<String>> {
    let available = nova::Zone::list(cloud).await?.into_iter().filter(|it| it.state.available);
    let mut names = Vec::from_iter(available.map(|zone| zone.name));
    names.sort();
    Ok(names)
}

/// The smallest first.
pub async fn flavors(cloud: &Cloud) -> Result<Vec<nova::Flavor>> {
    let mut flavors = nova::Flavor::list(cloud).await?;
    flavors.sort_by_key(|flavor| (flavor.vcpus, flavor.ram, flavor.name.clone()));
    Ok(flavors)
}

/// The active ones, by name.
pub async fn images(cloud: &Cloud) -> Result<Vec<Choice<glance::Image>>> {
    let mut images = glance::all(cloud).await?;
    images.retain(|image| image.status == "active");
    Ok(by_name(images, |image| (&image.name, &image.id)))
}

pub async fn external_networks(cloud: &Cloud) -> Result<Vec<Choice<neutron::Network>>> {
    let mut networks = neutron::Network::list(cloud).await?;
    networks.retain(|network| network.external);
    Ok(by_name(networks, |network| (&network.name, &network.id)))
}

pub struct Choice<T> {
    /// What a flag calls it. The id stands in for a name that is missing or that several have.
    pub value: String,
    pub label: String,
    pub item: T,
}

fn by_name<T: Clone>(mut items: Vec<T>, identify: fn(&T) -> (&String, &String)) -> Vec<Choice<T>> {
    items.sort_by(|one, other| identify(one).cmp(&identify(other)));
    let choice = |item: &T| {
        let (name, id) = identify(item);
        let namesakes = items.iter().filter(|other| identify(other).0 == name).count();
        let (value, label) = match !name.is_empty() && namesakes == 1 {
            true => (name.clone(), name.clone()),
            false => (id.clone(), format!("{name} ({id})")),
        };
        Choice { value, label, item: item.clone() }
    };
    items.iter().map(choice).collect()
}
