use futures::future::join_all;
use serde_json::{Value, json};

use super::Service::*;
use super::mock::{Mock, Received, grant, reply, with_header};
use super::*;
use crate::error::Error;

fn ok(_: &Received) -> axum::response::Response {
    reply(200, json!({}))
}

async fn failure(request: Request) -> Error {
    request.send().await.err().unwrap().into()
}

/// How often a request is sent when the first reply has this status and the second is good.
async fn attempts(method: Method, status: u16) -> usize {
    let script =
        move |seen: &Received| reply(if seen.number == 0 { status } else { 200 }, json!({}));
    let mock = Mock::start(script).await;
    let outcome = Request::new(&mock.cloud().await, method, Network, "/x".into()).send().await;
    assert_eq!(outcome.is_ok(), mock.requests().len() == 2);
    mock.requests().len()
}

#[tokio::test]
async fn a_post_is_repeated_only_when_it_had_no_effect() {
    let cases = [(401, 2, 2), (429, 2, 2), (498, 2, 2), (500, 2, 1), (503, 2, 1), (504, 2, 1)];
    let lasting = [400, 404, 409, 413, 501].map(|status| (status, 1, 1));
    join_all(cases.into_iter().chain(lasting).map(async |(status, put, post)| {
        let counts = (attempts(Method::PUT, status).await, attempts(Method::POST, status).await);
        assert_eq!(counts, (put, post), "HTTP {status}");
    }))
    .await;
}

#[tokio::test]
async fn errors_keep_the_services_words_and_say_whether_they_may_pass() {
    let mock = Mock::start(|seen: &Received| {
        let body = json!({ "NeutronError": { "type": "OverQuota", "message": "Quota exceeded." } });
        let status = if seen.number == 0 { 409 } else { 502 };
        with_header(reply(status, body), "x-openstack-request-id", "req-1")
    })
    .await;
    let cloud = mock.cloud().await;
    let error = cloud.post(Network, "/ports").send().await.err().unwrap();
    assert_eq!((error.status(), error.type_name()), (Some(409), Some("OverQuota")));
    assert_eq!(Error::from(error.clone()).kind(), crate::error::ErrorKind::Quota);
    assert_eq!(
        error.to_string().replace(&mock.origin, ""),
        "Neutron said: Quota exceeded.\n  POST /v2.0/ports: HTTP 409, request req-1\n  \
         hint: free some of the project's quota, or ask for more"
    );
    assert!(failure(cloud.post(Network, "/ports")).await.is_transient());
}

#[tokio::test]
async fn a_wait_beyond_our_patience_is_reported_at_once() {
    for wait in ["86400", "18446744073709551615", "Fri, 01 Jan 2500 00:00:00 GMT"] {
        let script = move |_: &Received| with_header(reply(429, json!({})), "retry-after", wait);
        let mock = Mock::start(script).await;
        assert!(failure(mock.cloud().await.get(Compute, "/servers")).await.is_transient());
        assert_eq!(mock.requests().len(), 1);
    }
}

fn refuse_first_token(seen: &Received) -> axum::response::Response {
    reply(if seen.header("x-auth-token") == "t0" { 401 } else { 200 }, json!({}))
}

#[tokio::test]
async fn parallel_requests_share_one_renewal() {
    let mock = Mock::start(refuse_first_token).await;
    let cloud = mock.cloud().await;
    let outcomes = join_all((0..20).map(|_| cloud.get(Compute, "/servers").send())).await;
    assert!(outcomes.iter().all(Result::is_ok));
    assert_eq!(mock.logins(), 2);
}

#[tokio::test]
async fn a_lasting_401_ends_after_one_renewal_and_names_the_source() {
    let mock = Mock::start(|_: &Received| reply(401, json!({}))).await;
    let error = failure(mock.cloud().await.get(Compute, "/servers")).await.to_string();
    assert!(error.contains("as user ann (domain default), from the OS_*"), "{error}");
    assert_eq!((mock.logins(), mock.requests().len()), (2, 2));
}

#[tokio::test]
async fn a_revoked_password_is_tried_only_once() {
    let keystone = |login: &Received| match login.number {
        0 => grant(login, "13:00:00"),
        _ => reply(401, json!({ "error": { "message": "No." } })),
    };
    let mock = Mock::with_keystone(keystone, refuse_first_token).await;
    let cloud = mock.cloud().await;
    for error in join_all((0..20).map(|_| failure(cloud.get(Compute, "/servers")))).await {
        let error = error.to_string();
        assert!(error.starts_with("could not log in") && !error.contains("hunter2"), "{error}");
    }
    assert_eq!(mock.logins(), 2);
}

#[tokio::test]
async fn a_token_is_renewed_by_the_servers_clock_before_it_is_refused() {
    let keystone = |login: &Received| grant(login, ["12:00:00", "13:00:00"][login.number]);
    let mock = Mock::with_keystone(keystone, refuse_first_token).await;
    let cloud = mock.cloud().await;
    for _ in 0..3 {
        cloud.get(Compute, "/servers").send().await.unwrap();
    }
    assert_eq!((mock.logins(), mock.requests().len()), (2, 3));
}

#[tokio::test]
async fn redirects_are_followed_only_within_the_origin() {
    let elsewhere = Mock::start(ok).await;
    let target = elsewhere.origin.clone();
    let mock = Mock::start(move |seen: &Received| match seen.head.uri.path() {
        "/v2/away" => with_header(reply(307, json!({})), "location", &target),
        "/v2/near" => with_header(reply(302, json!({})), "location", "/v2/here"),
        "/v2/loop" => with_header(reply(307, json!({})), "location", "/v2/loop"),
        _ => ok(seen),
    })
    .await;
    let cloud = mock.cloud().await;
    assert_eq!(cloud.get(Image, "/near").send().await.unwrap().status(), 200);
    for request in
        [cloud.get(Image, "/away"), cloud.get(Image, "/loop"), cloud.post(Image, "/near")]
    {
        assert!(failure(request).await.to_string().starts_with("Glance said: moved to"));
    }
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn a_name_cannot_change_the_path() {
    let mock = Mock::start(ok).await;
    let container = swift::Container::new(mock.cloud().await, "my box");
    container.exists("a?b/#%é").await.unwrap();
    assert!(container.exists("../other").await.is_err());
    assert_eq!(mock.requests(), ["HEAD /my%20box/a%3Fb/%23%25%C3%A9"]);
}

/// The items and the queries of a filtered listing that is answered with these pages.
async fn paged(service: Service, key: &str, pages: Vec<Value>) -> (Vec<u8>, Vec<String>) {
    let mock = Mock::start(move |seen: &Received| reply(200, pages[seen.number].clone())).await;
    let items = mock.cloud().await.get(service, "/x").query("a", "b").list(key).await.unwrap();
    (items, mock.requests().iter().map(|line| line.split_once('?').unwrap().1.into()).collect())
}

fn linked(items: &[u8], marker: &str) -> Value {
    let link =
        |rel, marker| json!({ "rel": rel, "href": format!("http://a.invalid/?marker={marker}") });
    json!({ "x": items, "x_links": [link("previous", "0"), link("next", marker)] })
}

#[tokio::test]
async fn only_the_marker_is_taken_from_a_link() {
    let pages = vec![linked(&[1], "m%201"), linked(&[2], "m2"), json!({ "x": [3], "x_links": [] })];
    let (items, queries) = paged(LoadBalancer, "x", pages).await;
    assert_eq!(items, [1, 2, 3]);
    assert_eq!(queries, ["a=b", "a=b&marker=m+1", "a=b&marker=m2"]);
}

#[tokio::test]
async fn paging_stops_at_an_empty_page_or_a_repeated_marker() {
    assert_eq!(paged(Compute, "x", vec![linked(&[1], "1"), linked(&[], "2")]).await.0, [1]);
    assert_eq!(paged(Compute, "x", vec![linked(&[1], "1"), linked(&[1], "1")]).await.0, [1]);
}

#[tokio::test]
async fn a_page_is_read_again_when_its_last_item_vanishes() {
    let mock = Mock::start(|seen: &Received| match (seen.number, seen.head.uri.query()) {
        (0, None) => reply(200, linked(&[1, 2], "2")),
        (1, Some("marker=2")) => reply(200, linked(&[3, 4], "4")),
        (3, Some("marker=2")) => reply(200, json!({ "x": [3, 5] })),
        _ => reply(404, json!({})),
    })
    .await;
    let request = mock.cloud().await.get(Network, "/x");
    assert_eq!(request.clone().list::<u8>("x").await.unwrap(), [1, 2, 3, 5]);
    assert_eq!(request.list::<u8>("x").await.unwrap_err().status(), Some(404));
}

#[tokio::test]
async fn glance_and_designate_are_asked_for_large_pages() {
    for (service, first) in [
        (Image, json!({ "x": [1], "next": "/v2/x?marker=1" })),
        (Dns, json!({ "x": [1], "links": { "next": "http://a.invalid/v2/x?marker=1" } })),
    ] {
        let (items, queries) = paged(service, "x", vec![first, json!({ "x": [2] })]).await;
        assert_eq!(items, [1, 2]);
        assert_eq!(queries, ["a=b&limit=500", "a=b&limit=500&marker=1"]);
    }
}

#[tokio::test]
async fn server_groups_are_paged_by_offset() {
    let pages = [&[1, 2][..], &[3, 4], &[5]].map(|page| json!({ "server_groups": page }));
    let (items, queries) = paged(Compute, "server_groups", pages.into()).await;
    assert_eq!(items, [1, 2, 3, 4, 5]);
    assert_eq!(queries, ["a=b&offset=0", "a=b&offset=2", "a=b&offset=4"]);
}

#[tokio::test]
async fn a_reply_without_the_list_is_not_an_empty_list() {
    let mock = Mock::start(ok).await;
    let listed = mock.cloud().await.get(Network, "/ports").list::<Value>("ports").await;
    assert!(listed.unwrap_err().to_string().contains("it has no `ports`"));
}

#[test]
fn a_server_without_a_host_is_told_from_other_failed_builds() {
    use crate::error::ErrorKind::{BuildFailed, NoHost};
    for (message, kind) in [
        ("No valid host was found. There are not enough hosts available.", NoHost),
        ("Build of instance 1 aborted: Volume 2 did not finish being created", BuildFailed),
    ] {
        let server =
            json!({"id": "1", "name": "a", "status": "ERROR", "fault": {"message": message}});
        let server: nova::ServerState = serde_json::from_value(server).unwrap();
        assert_eq!(server.failure().broken(None).kind(), kind);
    }
}
