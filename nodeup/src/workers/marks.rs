//! Reads the marks of a slot's resources, and the id of its server.

/// The resource's name within the cluster, if `text` starts with the cluster's `mark`.
pub fn name_in<'a>(mark: &str, text: &'a str) -> Option<&'a str> {
    let mut words = text.split_whitespace();
    mark.split_whitespace().all(|word| words.next() == Some(word)).then(|| words.next()).flatten()
}

/// The group and the number in `<group>-<number>`, or in a further port's `<group>/<subnet>-<number>`.
pub fn slot_in(name: &str) -> Option<(&str, u32)> {
    let (group, number) = name.rsplit_once('-')?;
    Some((group.split('/').next()?, number.parse().ok()?))
}

pub fn slot_name(group: &str, number: u32) -> String {
    format!("{group}-{number}")
}

/// The server's id in a Node's provider id, which may name the region before it.
pub fn server_in(provider_id: &str) -> Option<&str> {
    provider_id.strip_prefix("openstack://")?.rsplit('/').next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_clusters_marks_are_read() {
        let slot = |text| name_in("kopstack/v1 a.org 01", text).and_then(slot_in);
        assert_eq!(slot("kopstack/v1 a.org 01 gpu-a-7 state=building"), Some(("gpu-a", 7)));
        assert_eq!(slot("kopstack/v1 a.org 01 gpu-a/0a1b-2c-7"), Some(("gpu-a", 7)));
        assert_eq!(slot("kopstack/v1 a.org 012 gpu-7"), None);
        assert_eq!(slot("copy of kopstack/v1 a.org 01 gpu-7"), None);
        assert_eq!(slot("kopstack/v1 a.org 01 api"), None);
    }
}
