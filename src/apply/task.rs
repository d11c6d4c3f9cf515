//! One task, carried through passing faults.

use std::time::Duration;

use super::Context;
use crate::error::{Context as _, Result};
use crate::plan::{Step, Task};
use crate::resources::{Desired, Observed};

const ATTEMPTS: u32 = 5;

pub async fn run(task: &Task, context: &Context<'_>) -> Result<()> {
    let (verb, outcome) = match &task.step {
        Step::Create(desired) => ("create", converge(&**desired, None, context).await),
        Step::Update(desired, found) => {
            ("update", converge(&**desired, Some(found.clone()), context).await)
        }
        Step::Delete(found) => ("delete", delete(found, context).await),
    };
    outcome.context(|| format!("could not {verb} {}", task.key))
}

/// A write whose outcome is unknown is never repeated blindly: the resource is looked up by its
/// mark, and the work goes on from whatever is there.
async fn converge(
    desired: &dyn Desired,
    mut found: Option<Observed>,
    context: &Context<'_>,
) -> Result<()> {
    let key = desired.key();
    let mut attempt = 1;
    let facts = loop {
        let outcome = match &found {
            Some(found) => match context.differences(desired, found) {
                differs if differs.is_empty() => Ok(found.facts()),
                differs => desired.update(found, &differs, context).await.map(|()| found.facts()),
            },
            None => desired.create(context).await,
        };
        match outcome {
            Err(error) if error.is_transient() && attempt < ATTEMPTS => {
                pause(&mut attempt).await;
                let listed = (desired.kind().list)(&context.survey()).await?;
                let is_it = |item: &Observed| {
                    item.key == key && found.as_ref().is_none_or(|before| before.id == item.id)
                };
                found = listed.into_iter().find(is_it);
            }
            outcome => break outcome?,
        }
    };
    context.learn(key, facts);
    Ok(())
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
