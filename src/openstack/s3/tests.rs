//! What the lab's server does not show on request. `tests/lab/run s3` has the rest.

use axum::http::StatusCode;
use axum::response::IntoResponse;

use super::*;
use crate::openstack::mock::{Mock, Received, Script, with_header};

fn client(endpoint: &str) -> Result<Client> {
    let variable = |name: &str| match name {
        "S3_ENDPOINT" => Some(endpoint.to_owned()).filter(|it| !it.is_empty()),
        "S3_REGION" => None,
        _ => Some("hunter2".into()),
    };
    Client::from_variables("", variable, Tls::default())
}

async fn bucket(script: impl Script) -> (Bucket, Mock) {
    let mock = Mock::start(script).await;
    (Bucket { client: client(&mock.origin).unwrap(), name: "b".into() }, mock)
}

#[test]
fn the_endpoint_is_required_and_plain() {
    assert_eq!(client("s3.test:8443").unwrap().site.endpoint, "https://s3.test:8443/");
    for (endpoint, words) in [("", "not set"), ("ftp://h", "plain"), ("http://a:pw@h", "plain")] {
        let error = client(endpoint).err().unwrap().to_string();
        assert!(error.contains(words) && !error.contains("pw"), "{error}");
    }
}

#[tokio::test]
async fn a_wrong_clock_is_corrected_by_the_servers() {
    let (bucket, mock) = bucket(|seen: &Received| {
        let in_time = seen.head.uri.query().unwrap().contains("X-Amz-Date=20010101T115");
        let status = if in_time { StatusCode::OK } else { StatusCode::FORBIDDEN };
        with_header(status.into_response(), "date", "Mon, 01 Jan 2001 12:00:00 GMT")
    })
    .await;
    assert!(bucket.exists("a").await.unwrap());
    assert_eq!(mock.requests().len(), 2);
}

#[tokio::test]
async fn a_refusal_names_the_variables_and_no_signature() {
    let (bucket, _mock) = bucket(|seen: &Received| {
        let echo = format!("<Request>{}</Request>", seen.head.uri);
        let body = format!("<Error><Code>No</Code><Message>Wrong key.</Message>{echo}</Error>");
        (StatusCode::FORBIDDEN, body).into_response()
    })
    .await;
    let error = bucket.get("a").await.unwrap_err().to_string();
    assert!(error.contains("S3 said: Wrong key.") && error.contains("S3_ACCESS_KEY_ID"), "{error}");
    assert!(!error.contains("X-Amz"), "{error}");
}

#[tokio::test]
async fn a_listing_follows_its_pages() {
    let (bucket, _mock) = bucket(|seen: &Received| {
        let items = match seen.head.uri.query().unwrap().contains("continuation-token=t") {
            false => {
                "<NextContinuationToken>t</NextContinuationToken>\
                      <Contents><Key>p/</Key></Contents><Contents><Key>p/a</Key></Contents>"
            }
            true => "<CommonPrefixes><Prefix>p/b/</Prefix></CommonPrefixes>",
        };
        let space = "http://s3.amazonaws.com/doc/2006-03-01/";
        format!(r#"<ListBucketResult xmlns="{space}">{items}</ListBucketResult>"#).into_response()
    })
    .await;
    assert_eq!(bucket.list("p/").await.unwrap(), ["a", "b/"]);
}

#[tokio::test]
async fn a_condition_is_kept_where_the_server_knows_it() {
    for (refusal, is_written) in [(412, false), (409, false), (501, true)] {
        let (bucket, _mock) = bucket(move |seen: &Received| {
            let status = if seen.header("if-none-match") == "*" { refusal } else { 200 };
            StatusCode::from_u16(status).unwrap().into_response()
        })
        .await;
        assert_eq!(bucket.put("a", "".into(), true).await.unwrap(), is_written);
    }
}

#[tokio::test]
async fn a_key_is_admitted_only_if_it_sees_the_object() {
    let key = ApplicationCredential { id: "other".into(), secret: "s".into() };
    for (status, is_admitted) in [(200, true), (403, false), (404, false)] {
        let (bucket, _mock) =
            bucket(move |_: &Received| StatusCode::from_u16(status).unwrap().into_response()).await;
        assert_eq!(bucket.admits(&key, "a").await.unwrap(), is_admitted, "{status}");
    }
}

#[tokio::test]
async fn a_bucket_that_another_project_has_is_called_that() {
    for last in [StatusCode::FORBIDDEN, StatusCode::NOT_FOUND] {
        let script = move |seen: &Received| {
            [StatusCode::NOT_FOUND, StatusCode::CONFLICT, last][seen.number].into_response()
        };
        let error = bucket(script).await.0.put("a", "".into(), false).await.unwrap_err();
        assert!(error.to_string().contains("another project may have a bucket"), "{error}");
    }
}
