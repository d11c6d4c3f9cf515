//! Plays cluster-autoscaler. It reads and writes protobuf by the field numbers of upstream's
//! `externalgrpc.proto` and Kubernetes' `generated.proto`, and shares no definition with nodeup.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};

pub const RUNNING: u64 = 1;
pub const CREATING: u64 = 2;

/// gRPC's code for a server that cannot be reached.
const UNAVAILABLE: u32 = 14;

#[derive(Debug)]
pub struct Failure {
    pub code: u32,
    pub message: String,
}

pub type Answer<T> = Result<T, Failure>;

#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub id: String,
    pub min: u64,
    pub max: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Instance {
    pub id: String,
    pub state: u64,
    /// The class and the message. As upstream does, it takes an error without a code for none.
    pub error: Option<(u64, String)>,
}

#[derive(Debug, PartialEq)]
pub struct Node {
    pub labels: BTreeMap<String, String>,
    /// `key=value:Effect`.
    pub taints: Vec<String>,
    pub capacity: BTreeMap<String, String>,
    pub allocatable: BTreeMap<String, String>,
    pub conditions: BTreeMap<String, String>,
}

/// Each call has a connection of its own, so a client outlives the nodeup that it talks to.
#[derive(Clone)]
pub struct Client(PathBuf);

impl Client {
    /// `socket_folder` is that of nodeup's configuration.
    pub fn new(socket_folder: &Path) -> Self {
        Self(socket_folder.join("autoscaler/provider.sock"))
    }

    pub fn groups(&self) -> Answer<Vec<Group>> {
        Ok(self.call("NodeGroups", &[])?.all(1).map(|it| group(&it)).collect())
    }

    /// A `node` with `://` is a provider id, and any other the name of a Node that has none.
    pub fn group_of(&self, node: &str) -> Answer<Option<Group>> {
        let found = group(&self.call("NodeGroupForNode", &field(1, named(node)))?.one(1));
        Ok(Some(found).filter(|it| !it.id.is_empty()))
    }

    pub fn target_size(&self, id: &str) -> Answer<u64> {
        Ok(self.call("NodeGroupTargetSize", &field(1, id))?.number(1))
    }

    pub fn instances(&self, id: &str) -> Answer<Vec<Instance>> {
        let instance = |it: Fields| {
            let (status, error) = (it.one(2), it.one(2).one(2));
            let error = (!error.text(1).is_empty()).then(|| (error.number(3), error.text(2)));
            Instance { id: it.text(1), state: status.number(1), error }
        };
        Ok(self.call("NodeGroupNodes", &field(1, id))?.all(1).map(instance).collect())
    }

    /// Older autoscalers read the field 1 of the reply, and newer ones 2.
    pub fn template(&self, id: &str, number: u32) -> Answer<Node> {
        let node = self.call("NodeGroupTemplateNodeInfo", &field(1, id))?.one(number);
        let status = node.one(3);
        let amounts =
            |number| status.all(number).map(|it| (it.text(1), it.one(2).text(1))).collect();
        let taint = |it: Fields| format!("{}={}:{}", it.text(1), it.text(2), it.text(3));
        Ok(Node {
            labels: node.one(1).all(11).map(|it| (it.text(1), it.text(2))).collect(),
            taints: node.one(2).all(5).map(taint).collect(),
            capacity: amounts(1),
            allocatable: amounts(2),
            conditions: status.all(4).map(|it| (it.text(1), it.text(2))).collect(),
        })
    }

    pub fn increase(&self, id: &str, delta: i64) -> Answer<()> {
        self.call("NodeGroupIncreaseSize", &resize(id, delta)).map(drop)
    }

    /// `delta` is negative.
    pub fn decrease_target(&self, id: &str, delta: i64) -> Answer<()> {
        self.call("NodeGroupDecreaseTargetSize", &resize(id, delta)).map(drop)
    }

    pub fn delete_nodes(&self, id: &str, nodes: &[&str]) -> Answer<()> {
        let nodes = nodes.iter().flat_map(|node| field(1, named(node)));
        self.call("NodeGroupDeleteNodes", &Vec::from_iter(nodes.chain(field(2, id)))).map(drop)
    }

    pub fn call(&self, method: &str, message: &[u8]) -> Answer<Fields> {
        let service = "clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider";
        let framed = [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat();
        let request = hyper::Request::post(format!("http://localhost/{service}/{method}"))
            .header("content-type", "application/grpc")
            .header("te", "trailers")
            .body(Full::new(Bytes::from(framed)));
        let exchange = async {
            let stream = TokioIo::new(tokio::net::UnixStream::connect(&self.0).await?);
            let (mut sender, connection) =
                hyper::client::conn::http2::handshake(TokioExecutor::new(), stream).await?;
            tokio::spawn(connection);
            let (head, body) = sender.send_request(request?).await?.into_parts();
            let body = body.collect().await?;
            anyhow::Ok((body.trailers().cloned().unwrap_or(head.headers), body.to_bytes()))
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let unavailable = |message| Failure { code: UNAVAILABLE, message };
        let (ending, body) =
            runtime.block_on(exchange).map_err(|it| unavailable(it.to_string()))?;
        let text = |name: &str| {
            let value = percent_encoding::percent_decode(ending.get(name)?.as_bytes());
            Some(value.decode_utf8_lossy().into_owned())
        };
        match text("grpc-status").map(|code| code.parse().unwrap()) {
            Some(0) => Ok(Fields::read(&body[5..])),
            Some(code) => Err(Failure { code, message: text("grpc-message").unwrap_or_default() }),
            None => Err(unavailable("the reply was cut off".into())),
        }
    }
}

fn group(fields: &Fields) -> Group {
    Group { id: fields.text(1), min: fields.number(2), max: fields.number(3) }
}

/// Upstream names an instance that has no Node by its id, in both fields. It sends labels too.
fn named(node: &str) -> Vec<u8> {
    let provider_id = if node.contains("://") { node } else { "" };
    [field(1, provider_id), field(2, node), field(3, [field(1, "a"), field(2, "b")].concat())]
        .concat()
}

fn resize(id: &str, delta: i64) -> Vec<u8> {
    let mut message = field(2, id);
    encode_key(1, WireType::Varint, &mut message);
    encode_varint(delta as u64, &mut message);
    message
}

fn field(number: u32, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoded = Vec::new();
    encode_key(number, WireType::LengthDelimited, &mut encoded);
    encode_varint(content.as_ref().len() as u64, &mut encoded);
    [&encoded, content.as_ref()].concat()
}

/// A message: each field's number, with its integer or its bytes.
#[derive(Debug, Default)]
pub struct Fields(Vec<(u32, u64, Vec<u8>)>);

impl Fields {
    fn read(mut rest: &[u8]) -> Self {
        let mut fields = Vec::new();
        while !rest.is_empty() {
            let (number, kind) = decode_key(&mut rest).unwrap();
            let integer = decode_varint(&mut rest).unwrap();
            let length = if kind == WireType::LengthDelimited { integer as usize } else { 0 };
            fields.push((number, integer, rest.split_off(..length).unwrap().to_vec()));
        }
        Self(fields)
    }

    fn all(&self, number: u32) -> impl Iterator<Item = Self> {
        self.0.iter().filter(move |it| it.0 == number).map(|it| Self::read(&it.2))
    }

    fn one(&self, number: u32) -> Self {
        self.all(number).next().unwrap_or_default()
    }

    fn number(&self, number: u32) -> u64 {
        self.0.iter().find(|it| it.0 == number).map_or(0, |it| it.1)
    }

    fn text(&self, number: u32) -> String {
        let found = self.0.iter().find(|it| it.0 == number);
        found.map(|it| String::from_utf8(it.2.clone()).unwrap()).unwrap_or_default()
    }
}
