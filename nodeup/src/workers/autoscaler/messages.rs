//! The fields that we use of cluster-autoscaler's `externalgrpc` messages. An empty one is `()`.

use prost::Message;

#[derive(Message)]
pub struct Groups {
    #[prost(message, repeated, tag = "1")]
    pub groups: Vec<Group>,
}

#[derive(Message)]
pub struct Group {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(int32, tag = "2")]
    pub min_size: i32,
    #[prost(int32, tag = "3")]
    pub max_size: i32,
    /// Its log names the group by this.
    #[prost(string, tag = "4")]
    pub debug: String,
}

#[derive(Message)]
pub struct GroupQuery {
    #[prost(string, tag = "1")]
    pub id: String,
}

#[derive(Message)]
pub struct NodeQuery {
    #[prost(message, optional, tag = "1")]
    pub node: Option<NodeName>,
}

#[derive(Message)]
pub struct NodeName {
    #[prost(string, tag = "1")]
    pub provider_id: String,
    #[prost(string, tag = "2")]
    pub name: String,
}

#[derive(Message)]
pub struct GroupOfNode {
    /// Without one, the autoscaler leaves the Node alone.
    #[prost(message, optional, tag = "1")]
    pub group: Option<Group>,
}

#[derive(Message)]
pub struct TargetSize {
    #[prost(int32, tag = "1")]
    pub size: i32,
}

#[derive(Message)]
pub struct Resize {
    #[prost(int32, tag = "1")]
    pub delta: i32,
    #[prost(string, tag = "2")]
    pub id: String,
}

#[derive(Message)]
pub struct Deletion {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<NodeName>,
    #[prost(string, tag = "2")]
    pub id: String,
}

#[derive(Message)]
pub struct Instances {
    #[prost(message, repeated, tag = "1")]
    pub instances: Vec<Instance>,
}

#[derive(Message)]
pub struct Instance {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(message, optional, tag = "2")]
    pub status: Option<InstanceStatus>,
}

#[derive(Message)]
pub struct InstanceStatus {
    #[prost(int32, tag = "1")]
    pub state: i32,
    #[prost(message, optional, tag = "2")]
    pub error: Option<InstanceError>,
}

pub const RUNNING: i32 = 1;
pub const CREATING: i32 = 2;
pub const DELETING: i32 = 3;

#[derive(Message)]
pub struct InstanceError {
    /// Without one, the autoscaler overlooks the error.
    #[prost(string, tag = "1")]
    pub code: String,
    #[prost(string, tag = "2")]
    pub message: String,
    #[prost(int32, tag = "3")]
    pub class: i32,
}

pub const OUT_OF_RESOURCES: i32 = 1;
pub const OTHER_ERROR: i32 = 99;

/// Both hold the same encoded Node.
#[derive(Message)]
pub struct TemplateNode {
    /// Autoscalers up to 1.34.1 read only this.
    #[prost(bytes = "vec", tag = "1")]
    pub node_info: Vec<u8>,
    /// Those from 1.35 read only this.
    #[prost(bytes = "vec", tag = "2")]
    pub node_bytes: Vec<u8>,
}
