//! The gRPC service `CloudProvider`, on a Unix socket.

use std::convert::Infallible;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use tokio::net::UnixListener;
use tokio::sync::oneshot;
use tonic::Status;
use tonic::body::Body;
use tonic::server::{Grpc, UnaryService};
use tonic_prost::ProstCodec;

use super::provider;
use crate::workers::Leader;
use crate::{files, log};

const SERVICE: &str = "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/";
/// The autoscaler deletes the Nodes of a scale-down all at once, each in a call of its own.
const MOST_CALLS: usize = 16;

/// It serves until it is dropped.
pub struct Server {
    _stop: oneshot::Sender<()>,
}

impl Server {
    pub fn start(socket: &Path, leader: Arc<Leader>) -> Result<Self> {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_io().enable_time().max_blocking_threads(MOST_CALLS).build()?;
        files::remove(socket)?;
        let listener = runtime
            .block_on(async { UnixListener::bind(socket) })
            .with_context(|| format!("cannot listen on {}", socket.display()))?;
        fs::set_permissions(socket, Permissions::from_mode(0o666))?;
        let (stop, stopped) = oneshot::channel();
        runtime.spawn(accept(listener, leader));
        thread::Builder::new().spawn(move || {
            let _ = runtime.block_on(stopped);
            // A call that is under way fails at its next write if the Lease is lost.
            runtime.shutdown_background();
        })?;
        Ok(Self { _stop: stop })
    }
}

async fn accept(listener: UnixListener, leader: Arc<Leader>) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                let leader = Arc::clone(&leader);
                let service = service_fn(move |request| route(Arc::clone(&leader), request));
                let connection = http2::Builder::new(TokioExecutor::new());
                // The autoscaler logs a connection's failure, and dials again.
                tokio::spawn(connection.serve_connection(TokioIo::new(stream), service));
            }
            Err(error) => {
                log::warn(format_args!("cannot accept the autoscaler's connection: {error}"));
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

async fn route(
    leader: Arc<Leader>,
    request: hyper::Request<Incoming>,
) -> Result<hyper::Response<Body>, Infallible> {
    let method = request.uri().path().strip_prefix(SERVICE).unwrap_or_default().to_owned();
    Ok(match method.as_str() {
        "NodeGroups" => answer(leader, request, provider::node_groups).await,
        "NodeGroupForNode" => answer(leader, request, provider::group_for_node).await,
        "NodeGroupTargetSize" => answer(leader, request, provider::target_size).await,
        "NodeGroupNodes" => answer(leader, request, provider::instances).await,
        "NodeGroupTemplateNodeInfo" => answer(leader, request, provider::template).await,
        "NodeGroupIncreaseSize" => answer(leader, request, provider::increase).await,
        "NodeGroupDecreaseTargetSize" => answer(leader, request, provider::decrease_target).await,
        "NodeGroupDeleteNodes" => answer(leader, request, provider::delete_nodes).await,
        // The leader keeps its view fresh by itself, and names no kinds of GPU.
        "Refresh" | "Cleanup" | "GPULabel" | "GetAvailableGPUTypes" => {
            answer(leader, request, |_, ()| Ok(())).await
        }
        // Prices and a group's own options. With this code the autoscaler does without them.
        _ => Status::unimplemented("kopstack does not offer this").into_http(),
    })
}

type Handler<Q, A> = fn(&Leader, Q) -> Result<A, Status>;

async fn answer<Q: Message + Default + 'static, A: Message + 'static>(
    leader: Arc<Leader>,
    request: hyper::Request<Incoming>,
    handler: Handler<Q, A>,
) -> hyper::Response<Body> {
    Grpc::new(ProstCodec::<A, Q>::default()).unary(Blocking { leader, handler }, request).await
}

/// Runs a handler on a thread of its own, so that a slow cloud holds up no other call.
struct Blocking<Q, A> {
    leader: Arc<Leader>,
    handler: Handler<Q, A>,
}

impl<Q: Send + 'static, A: Send + 'static> UnaryService<Q> for Blocking<Q, A> {
    type Response = A;
    type Future = Pin<Box<dyn Future<Output = Result<tonic::Response<A>, Status>> + Send>>;

    fn call(&mut self, request: tonic::Request<Q>) -> Self::Future {
        let (leader, handler, query) =
            (Arc::clone(&self.leader), self.handler, request.into_inner());
        Box::pin(async move {
            let ended = tokio::task::spawn_blocking(move || handler(&leader, query)).await;
            ended.map_err(|error| Status::internal(error.to_string()))?.map(tonic::Response::new)
        })
    }
}
