//! Input past each limit is refused by name, and input well above real use is not.

use super::*;

fn group(number: usize, size: u32) -> String {
    format!(
        "---\n{{apiVersion: kops.k8s.io/v1alpha2, kind: InstanceGroup, metadata: {{name: g{number}}}, \
         spec: {{role: Node, image: i, minSize: {size}}}}}\n"
    )
}

fn numbered(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}

#[test]
fn each_limit_is_named() {
    let doubling = numbered(40, |n| format!("a{}: &a{0} [*a{n}, *a{n}]\n", n + 1));
    let cluster = |n| {
        format!("---\n{{apiVersion: kops/v1alpha2, kind: Cluster, metadata: {{name: c{n}.x}}}}\n")
    };
    let long_list = format!("  sshAccess: [{}]\n  cloudProvider:", "192.0.2.0/24,".repeat(1001));
    let many = "---\n{apiVersion: v1, kind: Namespace}\n".repeat(2001);
    for (text, limit) in [
        ("#".repeat((16 << 20) + 1), "larger than 16 MiB"),
        ("[".repeat(100) + &"]".repeat(100), "more than 64 levels"),
        (format!("a0: &a0 x\n{doubling}"), "aliases expand"),
        (format!("[{}]", "a,".repeat(4 << 20)), "250000 punctuation marks"),
        ("-\n".repeat(500_001), "more than 500000 values"),
        (many, "more than 2000 documents"),
        (numbered(101, cluster), "more than 100 clusters"),
        (edited(&[("  cloudProvider:", &long_list)]), "at most 1000 entries"),
        (FILE.to_owned() + &numbered(3, |n| group(n, 5000)), "expected at most 10000"),
    ] {
        let message = failure(create(text));
        assert!(message.contains(limit), "{limit}: {message:.500}");
    }
}

#[test]
fn a_flood_of_mistakes_is_cut_short() {
    let unknown = numbered(900, |n| format!("  x{n}: 1\n")) + "  cloudProvider:";
    let no_image = numbered(200, |n| group(n, 1).replace("image: i,", ""));
    for text in [
        "a: 1\n".repeat(20_000),
        "---\nx\n".repeat(20_000),
        edited(&[("  cloudProvider:", &unknown)]),
        FILE.to_owned() + &no_image,
    ] {
        let mistakes = failure(create(text)).matches("-->").count();
        assert!((100..=102).contains(&mistakes), "{mistakes}");
    }
}

#[test]
fn a_large_cluster_is_within_the_limits() {
    let text = "  a line of a script, with: [punctuation]\n".repeat(10_000);
    let object =
        format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: big}}\nscript: |\n{text}");
    create(FILE.to_owned() + &numbered(100, |n| group(n, 50)) + &object).unwrap();
}
