//! Runs one task, and retries it after transient errors.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use futures::future::OptionFuture;
use tokio::sync::Mutex;

use crate::engine::{Context, Desired, Key, Observed, Outputs, ResourceKind, Step, Task};
use crate::error::{Context as _, Result};

const ATTEMPTS: u32 = 5;
/// How often a new resource is built before the cloud's failure to do so is final.
const BUILDS: u32 = 3;

/// The resources whose create was sent twice, each with the id of the copy that is in use.
#[derive(Default)]
struct Repeated(RefCell<Vec<(ResourceKind, Key, Option<String>)>>);

/// Resources of one scheduling group are built again one at a time.
#[derive(Default)]
struct Turns(RefCell<HashMap<String, Rc<Mutex<()>>>>);

pub async fn run(task: &Task, context: &Context<'_>) -> Result<()> {
    let learn = |outputs| context.learn(task.key.clone(), outputs);
    let outcome = match &task.step {
        Step::Create(desired) => create(&**desired, context).await.map(learn),
        Step::Update(desired, found) => {
            converge(&**desired, Some(found.clone()), context).await.map(learn)
        }
        Step::Delete(found) => delete(found, context).await,
    };
    outcome.context(|| format!("could not {} {}", task.step.verb(), task.key))
}

/// What comes out broken is replaced. The last one stays, for the cloud's operator to look at.
async fn create(desired: &dyn Desired, context: &Context<'_>) -> Result<Outputs> {
    let mut outcome = converge(desired, None, context).await;
    for build in 2..=BUILDS {
        let Some(error) = outcome.as_ref().err().filter(|error| error.is_broken()) else { break };
        let found = look_up(desired.kind(), &desired.key(), context).await?.into_iter();
        let (broken, mut sound): (Vec<_>, Vec<_>) =
            found.partition(|item| context.differences(desired, item).need_replacement());
        if broken.is_empty() {
            break;
        }
        let (key, fault) = (desired.key(), error.headline());
        tracing::warn!("replacing {key} (try {build} of {BUILDS}): {fault}");
        for item in &broken {
            delete(item, context).await?;
        }
        let turns = context.shared::<Turns>();
        let queue = error
            .scheduling_group()
            .map(|it| turns.0.borrow_mut().entry(it.into()).or_default().clone());
        let _turn = OptionFuture::from(queue.as_ref().map(|queue| queue.lock())).await;
        outcome = converge(desired, sound.pop(), context).await;
    }
    outcome
}

/// A write whose outcome is unknown is never repeated blindly: the resource is looked up by its
/// mark, and the work goes on from whatever is there.
async fn converge(
    desired: &dyn Desired,
    mut found: Option<Observed>,
    context: &Context<'_>,
) -> Result<Outputs> {
    let (kind, key) = (desired.kind(), desired.key());
    let (mut attempt, mut repeated) = (1, false);
    let outputs = loop {
        let outcome = match &found {
            Some(found) => match context.differences(desired, found) {
                differs if differs.is_empty() => Ok(found.outputs()),
                differs => desired.update(found, &differs, context).await.map(|()| found.outputs()),
            },
            None => desired.create(context).await,
        };
        let error = match outcome {
            Ok(outputs) => break outputs,
            Err(error) => error,
        };
        // The first create may have taken effect late, and be what the second collided with.
        let may_have_collided = repeated && found.is_none() && !error.is_broken();
        if attempt == ATTEMPTS || !(error.is_transient() || may_have_collided) {
            return Err(error);
        }
        pause(&mut attempt).await;
        let mut listed = look_up(kind, &key, context).await?.into_iter();
        // One that was known stays so: a listing that lacks it is no reason to make another.
        found = listed.find(|item| found.as_ref().is_none_or(|it| it.id == item.id)).or(found);
        if found.is_none() && !error.is_transient() {
            return Err(error);
        }
        repeated |= found.is_none();
    };
    if repeated {
        context.shared::<Repeated>().0.borrow_mut().push((kind, key, outputs.id.clone()));
    }
    Ok(outputs)
}

/// Deletes what a create made only after it had been given up for lost and sent again.
pub async fn remove_duplicates(context: &Context<'_>) -> Result<()> {
    let survey = context.survey();
    for (kind, key, id) in context.shared::<Repeated>().0.take() {
        let remove = async {
            let listed = (kind.list)(&survey).await?;
            let namesakes = || listed.iter().filter(|item| item.key == key);
            let counts = |item: &Observed| Some(&item.id) == id.as_ref();
            for duplicate in namesakes().filter(|item| !counts(item) && namesakes().any(counts)) {
                tracing::warn!(
                    "deleting a second {key} ({}) that a late request made",
                    duplicate.id
                );
                delete(duplicate, context).await?;
            }
            Result::<()>::Ok(())
        };
        remove.await.context(|| format!("could not make sure that there is only one {key}"))?;
    }
    Ok(())
}

async fn look_up(kind: ResourceKind, key: &Key, context: &Context<'_>) -> Result<Vec<Observed>> {
    let mut listed = (kind.list)(&context.survey()).await?;
    listed.retain(|item| item.key == *key);
    Ok(listed)
}

async fn delete(found: &Observed, context: &Context<'_>) -> Result<()> {
    let mut attempt = 1;
    loop {
        match (found.delete)(found, context).await {
            Err(error) if error.is_transient() && attempt < ATTEMPTS => pause(&mut attempt).await,
            outcome => return outcome,
        }
    }
}

/// Gives a request that is still being processed the time to show up in listings.
async fn pause(attempt: &mut u32) {
    tokio::time::sleep(Duration::from_millis(500) * 2u32.pow(*attempt)).await;
    *attempt += 1;
}
