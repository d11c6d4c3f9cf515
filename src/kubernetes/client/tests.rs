use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::error::ErrorKind::{Denied, Transient};

/// A client of an API that gives these replies in turn, and then the last for ever.
async fn client(replies: Vec<(u16, Value)>) -> Client {
    let count = Arc::new(AtomicUsize::new(0));
    let serve = move || async move {
        let (code, body) = &replies[count.fetch_add(1, Ordering::SeqCst).min(replies.len() - 1)];
        (StatusCode::from_u16(*code).unwrap(), body.to_string())
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let base = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
    let http = reqwest::Client::builder().tls_certs_only([]).no_proxy();
    Client::new(http, &base, "here".into(), None).unwrap()
}

#[tokio::test]
async fn only_a_403_is_final() {
    for (code, kind) in [(403, Denied), (401, Transient), (409, Transient), (503, Transient)] {
        let client = client(vec![(code, json!({"message": "no"})), (200, json!({}))]).await;
        assert_eq!(client.delete("/x").await.unwrap_err().kind(), kind, "{code}");
    }
}

#[tokio::test]
async fn a_kubeconfigs_user_is_denied_only_once_rbac_has_had_time_to_load() {
    let as_user = async |replies| Client { is_admin: false, ..client(replies).await };
    as_user(vec![(403, json!({})), (200, json!({}))]).await.delete("/x").await.unwrap();
    let error = as_user(vec![(403, json!({}))]).await.delete("/x").await.unwrap_err();
    assert_eq!(error.kind(), Denied);
    assert!(error.to_string().contains("leave out --use-kubeconfig"), "{error}");
}

#[tokio::test]
async fn an_eviction_is_refused_only_for_the_pods_sake() {
    let said = |message: &str| json!({"message": message});
    let cause = |reason| json!({"details": {"causes": [{"reason": reason, "message": "why"}]}});
    let refused = |why: &str| Ok(Eviction::Refused(why.into()));
    let several = "This pod has more than one PodDisruptionBudget";
    let webhook = r#"admission webhook "db.example" denied the request"#;
    let pod = json!({"metadata": {"name": "web", "namespace": "shop"}, "spec": {}, "status": {}});
    let pod: Pod = serde_json::from_value(pod).unwrap();
    for (code, body, expected) in [
        (201, json!({}), Ok(Eviction::Begun)),
        (404, json!({}), Ok(Eviction::Begun)),
        (429, cause("DisruptionBudget"), refused("why")),
        (500, said(several), refused(several)),
        (400, said(webhook), refused(webhook)),
        (403, cause("NamespaceTerminating"), refused("why")),
        (
            403,
            json!({"message": "why", "details": {"kind": "poddisruptionbudget"}}),
            refused("why"),
        ),
        (403, json!({"message": "cannot create", "details": {"kind": "pods"}}), Err(Denied)),
        (401, said("Unauthorized"), Err(Transient)),
        (500, said("etcdserver: leader changed"), Err(Transient)),
    ] {
        let outcome = client(vec![(code, body.clone())]).await.evict(&pod).await;
        assert_eq!(outcome.map_err(|error| error.kind()), expected, "{code} {body}");
    }
}
