//! The words by which kopstack finds nodeup's lines on a server's console.

/// Starts each attempt at a boot.
pub const CONFIGURING: &str = "configuring ";
/// Follows `error: ` or `warning: `.
pub const LACKS: &str = "the image lacks ";
/// Shows that nothing is lacking any more that would stop the node.
pub const STARTING: &str = "starting containerd, the kubelet and the hooks";
