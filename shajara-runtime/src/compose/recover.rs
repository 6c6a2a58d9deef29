//! `guard!` and `resumable!` (rule 22).

use std::any::TypeId;

use super::{Enter, branch};
use crate::ScopeError;
use crate::lower::Job;
use crate::raw::{Cx, Handler, Join, erase_handler};
use crate::tree::{Recovery, ScopeKey, State, Unreceived, with_running};

/// `guard!`.
pub fn guard<F, H, V: 'static, W, T>(cx: Cx<'_>, handler: F, job: Job<W, T>) -> Enter<(F, H, W), T>
where
    F: Fn(ScopeError) -> Job<H, Option<V>>,
{
    let handler = erase_handler(cx, move |error| {
        let job = handler(error);
        (job.task, Box::new(job.join))
    });
    let recovery = Recovery::Guard(TypeId::of::<V>(), handler);
    Enter::new(job.task, job.join, recovery)
}

/// `resumable!`.
pub async fn resumable<W, T: 'static>(cx: Cx<'_>, job: Job<W, T>) -> Result<T, ScopeError> {
    let mut held = match branch(cx, job).await {
        Ok(value) => return Ok(value),
        Err(error) => Unreceived(vec![error]),
    };
    let mut asked = None;
    while let Some((guard, answer)) = ask::<T>(asked, &held.0[0]) {
        match answer.await {
            Ok(None) => asked = Some(guard),
            Ok(Some(substitute)) => {
                held.0.clear();
                return Ok(substitute);
            }
            Err(error) => return Err(held.0.remove(0).and(error.into_fault())),
        }
    }
    Err(held.0.remove(0))
}

/// Finds the next guard for a `T`, outside the one last `asked`, and readies its handler to run in
/// a child scope of the asker. The guard's own future is the witness of the handler.
fn ask<T: 'static>(
    asked: Option<ScopeKey>,
    error: &ScopeError,
) -> Option<(ScopeKey, Enter<(), Option<T>>)> {
    let (guard, handler) = with_running(|state, asker| {
        let from = asked.map_or(Some(state.home(asker)), |guard| state.parent(guard));
        state.find_guard(from, TypeId::of::<T>())
    })?;
    let (task, join) = handler.start(error.share());
    let join: Box<Join<Option<T>>> = join.downcast().expect("the guard was chosen by this type");
    let opening = Recovery::Handling(guard);
    Some((guard, Enter::new(task, *join, opening)))
}

impl State {
    fn find_guard(
        &self,
        mut from: Option<ScopeKey>,
        wanted: TypeId,
    ) -> Option<(ScopeKey, Handler)> {
        loop {
            let scope = from?;
            from = match self.scopes[scope]
                .rare
                .as_ref()
                .and_then(|rare| rare.recovery.as_ref())
            {
                Some(Recovery::Guard(gives, handler)) if *gives == wanted => {
                    return Some((scope, handler.clone()));
                }
                Some(Recovery::Handling(guard)) => self.parent(*guard),
                _ => self.parent(scope),
            };
        }
    }
}
