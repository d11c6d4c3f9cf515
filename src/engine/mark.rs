//! The mark that makes a cloud resource a cluster's own: `kopstack/v1 <cluster> <id> <name>`.

const VERSION: &str = "v1";

/// The metadata key that holds the mark on servers and volumes.
pub const METADATA_KEY: &str = "kopstack";

/// A cluster, as its resources name it.
#[derive(Clone, Debug, Default)]
pub struct Owner {
    pub cluster: String,
    pub id: String,
}

#[derive(Debug, PartialEq)]
pub enum Whose<'a> {
    /// With the resource's name within the cluster.
    Ours(&'a str),
    /// A cluster of the same name, with this other id.
    Namesake(&'a str),
    Foreign,
}

impl Owner {
    /// The cluster that a mark names, whichever that is.
    pub fn of(mark: &str) -> Option<Self> {
        let mut words = mark.split_whitespace().skip(1);
        let owner = Self { cluster: words.next()?.into(), id: words.next()?.into() };
        owner.owns(mark).then_some(owner)
    }

    pub fn mark(&self, name: &str) -> String {
        format!("kopstack/{VERSION} {} {} {name}", self.cluster, self.id).trim_end().to_owned()
    }

    /// Words after the mark are ignored, so that a note added to a description does no harm.
    pub fn read<'a>(&self, mark: &'a str) -> Whose<'a> {
        let mut words = mark.split_whitespace();
        let is_mark = words.next().and_then(|word| word.strip_prefix("kopstack/")) == Some(VERSION);
        match (is_mark && words.next() == Some(&self.cluster), words.next()) {
            (true, Some(id)) if id == self.id => Whose::Ours(words.next().unwrap_or_default()),
            (true, Some(id)) => Whose::Namesake(id),
            _ => Whose::Foreign,
        }
    }

    /// The resource's name within the cluster, if it is ours.
    pub fn name_in<'a>(&self, mark: &'a str) -> Option<&'a str> {
        if let Whose::Ours(name) = self.read(mark) { Some(name) } else { None }
    }

    pub fn owns(&self, mark: &str) -> bool {
        self.name_in(mark).is_some()
    }

    /// For kinds that have nothing but a name. Key pairs take no dots.
    pub fn marked_name(&self, name: &str) -> String {
        format!("{name}-{}-kopstack-{VERSION}-{}", self.cluster.replace('.', "-"), self.id)
    }

    pub fn read_name<'a>(&self, marked_name: &'a str) -> Option<&'a str> {
        marked_name.strip_suffix(&self.marked_name(""))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owner() -> Owner {
        Owner { cluster: "a.example.org".into(), id: "0123456789ab".into() }
    }

    #[test]
    fn the_stored_form_is_fixed() {
        assert_eq!(owner().mark("nodes-1"), "kopstack/v1 a.example.org 0123456789ab nodes-1");
        assert_eq!(owner().mark(""), "kopstack/v1 a.example.org 0123456789ab");
        assert_eq!(owner().marked_name("nodes"), "nodes-a-example-org-kopstack-v1-0123456789ab");
    }

    #[test]
    fn fuzz_marks() {
        crate::fuzz::parser(1000, &[&owner().mark("api Retain:edge")], |mark| {
            let start = Vec::from_iter(mark.split_whitespace().take(3)).join(" ");
            assert_eq!(owner().owns(mark), start == owner().mark(""));
        });
    }

    #[test]
    fn only_the_exact_cluster_and_id_are_ours() {
        for (mark, whose) in [
            ("kopstack/v1 a.example.org 0123456789ab api", Whose::Ours("api")),
            ("kopstack/v1 a.example.org 0123456789ab api do not touch", Whose::Ours("api")),
            ("kopstack/v1 a.example.org 0123456789abc api", Whose::Namesake("0123456789abc")),
            ("kopstack/v1 b.a.example.org 0123456789ab api", Whose::Foreign),
            ("kopstack/v1 a.example.org.uk 0123456789ab api", Whose::Foreign),
            ("copy of kopstack/v1 a.example.org 0123456789ab api", Whose::Foreign),
            ("kopstack/v1 a.example.org", Whose::Foreign),
            ("", Whose::Foreign),
        ] {
            assert_eq!(owner().read(mark), whose, "{mark}");
        }
        assert_eq!(owner().read_name(&owner().marked_name("nodes")), Some("nodes"));
        assert_eq!(owner().read_name("nodes-a-example-org-kopstack-v1-ba9876543210"), None);
    }
}
