//! The lease on a store that neither honours `If-None-Match` nor expires objects.

use std::sync::Mutex;

use axum::response::IntoResponse;
use serde_json::json;

use super::*;
use crate::openstack::mock::{Mock, Received, reply, with_header};
use crate::openstack::swift::Container;

const MOMENT: Duration = Duration::from_millis(20);
const NEVER: Duration = Duration::from_secs(3600);
const QUICK: Timing =
    Timing { settle: (MOMENT, MOMENT), renew_every: NEVER, trust_for: NEVER, expire_after: NEVER };

#[derive(Default)]
struct State {
    content: Option<Vec<u8>>,
    /// Lands just after the next write.
    rival: Option<Vec<u8>>,
    refuses_conditions: bool,
}

struct Weak {
    state: Arc<Mutex<State>>,
    mock: Mock,
}

impl Weak {
    async fn new(state: State) -> Self {
        let state = Arc::new(Mutex::new(state));
        let shared = Arc::clone(&state);
        let mock = Mock::start(move |seen: &Received| {
            let mut state = shared.lock().unwrap();
            match (seen.head.method.as_str(), state.content.clone()) {
                ("GET", Some(content)) if seen.header("x-newest") == "true" => {
                    return content.into_response();
                }
                ("GET", _) => return reply(404, json!({})),
                ("PUT", _) if state.refuses_conditions && seen.header("if-none-match") == "*" => {
                    return reply(412, json!({}));
                }
                ("PUT", _) => state.content = state.rival.take().or(Some(seen.body.to_vec())),
                _ => state.content = None,
            }
            reply(201, json!({}))
        });
        Self { state, mock: mock.await }
    }

    async fn contender(&self, timing: Timing) -> Contender {
        Contender::new(
            ObjectStore::Swift(Container::new(self.mock.cloud().await, "c")),
            "lock".into(),
            timing,
        )
    }

    async fn lease(&self, timing: Timing) -> Lease {
        self.contender(timing).await.attempt(holder("ours")).await.unwrap().ok().unwrap()
    }

    fn holder(&self) -> Option<LockHolder> {
        LockHolder::parse(self.state.lock().unwrap().content.as_ref()?)
    }
}

fn holder(operation: &str) -> LockHolder {
    LockHolder::this_process(operation)
}

fn rival() -> Option<Vec<u8>> {
    envelope::encode(&holder("theirs")).ok()
}

#[tokio::test]
async fn an_uncontended_lease_costs_five_requests() {
    let store = Weak::new(State::default()).await;
    store.lease(QUICK).await.release().await.unwrap();
    let expected = ["GET", "PUT", "GET", "GET", "DELETE"].map(|method| format!("{method} /c/lock"));
    assert_eq!(store.mock.requests(), expected);
}

#[tokio::test]
async fn a_rival_that_came_first_or_wrote_last_wins() {
    for state in
        [State { content: rival(), ..<_>::default() }, State { rival: rival(), ..<_>::default() }]
    {
        let store = Weak::new(state).await;
        let other =
            store.contender(QUICK).await.attempt(holder("ours")).await.unwrap().err().unwrap();
        assert!(LockHolder::describe(&other).contains("running `theirs`"));
    }
}

#[tokio::test]
async fn a_false_refusal_does_not_block_for_ever() {
    let store = Weak::new(State { refuses_conditions: true, ..<_>::default() }).await;
    assert_eq!(store.lease(QUICK).await.loss(), None);
}

#[tokio::test]
async fn only_a_lock_that_stops_changing_is_taken_over() {
    let store = Weak::new(State::default()).await;
    let mut contender = store.contender(Timing { expire_after: MOMENT, ..QUICK }).await;
    for content in [rival(), rival(), Some(b"unreadable".to_vec())] {
        store.state.lock().unwrap().content = content;
        assert!(contender.attempt(holder("ours")).await.unwrap().is_err());
        sleep(MOMENT).await;
    }
    assert!(contender.attempt(holder("ours")).await.unwrap().is_ok());
}

#[tokio::test]
async fn a_lease_is_renewed_until_it_is_displaced_and_then_leaves_the_lock_alone() {
    let store = Weak::new(State::default()).await;
    let lease = store.lease(Timing { renew_every: MOMENT * 10, ..QUICK }).await;
    while store.holder().unwrap().renewals == 0 {
        sleep(MOMENT).await;
    }
    // A renewal that has already read the lock may overwrite the rival once more.
    while lease.loss().is_none() {
        store.state.lock().unwrap().content = rival();
        sleep(MOMENT).await;
    }
    assert!(lease.loss().unwrap().contains("running `theirs`"));
    lease.release().await.unwrap();
    assert!(store.holder().is_some());
}

#[tokio::test]
async fn a_lease_that_was_not_renewed_in_time_stays_lost() {
    let store = Weak::new(State::default()).await;
    let lease = store.lease(Timing { trust_for: MOMENT / 2, ..QUICK }).await;
    lease.state.renew(&holder("ours")).await.unwrap();
    assert!(lease.loss().unwrap().contains("could not be renewed"));
}

#[tokio::test]
async fn the_lease_does_not_queue_behind_other_requests() {
    let store = Weak::new(State::default()).await;
    let container = Container::new(store.mock.cloud().await, "c");
    // Polled once and then left, so they take every slot and keep it.
    let mut others = Box::pin(futures::future::join_all((0..50).map(|_| container.get("other"))));
    assert!(futures::poll!(&mut others).is_pending());
    let mut contender = Contender::new(ObjectStore::Swift(container.clone()), "lock".into(), QUICK);
    let attempt = timeout(Duration::from_secs(300), contender.attempt(holder("ours")));
    assert!(attempt.await.unwrap().unwrap().is_ok());
}

#[tokio::test]
async fn a_lock_in_rgw_is_given_no_expiry() {
    let swift = "tx468d7167c5ec0d61a0b1c-006b33f393";
    for (id, expires) in [(swift, true), ("tx00000468d7167c5ec0d61-006b33f393-1008-default", false)]
    {
        let script = move |seen: &Received| {
            let status = if seen.head.method == "GET" { 404 } else { 201 };
            with_header(reply(status, json!({})), "x-trans-id", id)
        };
        let mock = Mock::start(script).await;
        let store = ObjectStore::Swift(Container::new(mock.cloud().await, "c"));
        let mut contender = Contender::new(store, "lock".into(), QUICK);
        assert!(contender.attempt(LockHolder::this_process("test")).await.unwrap().is_err());
        let writes = mock.received().into_iter().filter(|seen| seen.head.method == "PUT");
        let expiring = Vec::from_iter(writes.map(|seen| !seen.header("x-delete-after").is_empty()));
        assert_eq!(expiring, [expires; 3]);
    }
}
