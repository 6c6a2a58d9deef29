//! `guard!` and `resumable!` (rule 22).

use std::any::TypeId;

use super::{Enter, branch};
use crate::ScopeError;
use crate::lower::Job;
use crate::raw::{Cx, Handler, Join, erase_handler};
use crate::tree::{Handling, ScopeKey, State, Unreceived, with_running};

/// `guard!`.
pub fn guard<F, H, V: 'static, W, T>(cx: Cx<'_>, handler: F, job: Job<W, T>) -> Enter<(F, H, W), T>
where
    F: Fn(ScopeError) -> Job<H, Option<V>>,
{
    let handler = erase_handler(cx, move |error| {
        let job = handler(error);
        (job.task, Box::new(job.join))
    });
    Enter::new(job.task, job.join, (TypeId::of::<V>(), handler))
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
        state.find_guard(from?, TypeId::of::<T>())
    })?;
    let (task, join) = handler.start(error.share());
    let join: Box<Join<Option<T>>> = join.downcast().expect("the guard was chosen by this type");
    Some((guard, Enter::new(task, *join, Handling(guard))))
}

impl State {
    /// For each type that a handler gives, the nearest guard that a process of `scope` may ask.
    pub(crate) fn guards(&self, scope: ScopeKey) -> &[(TypeId, ScopeKey)] {
        let nearest = self.scopes[scope].rules.guard;
        let guard = nearest.and_then(|key| self.scopes[key].rare.as_ref()?.guard.as_ref());
        guard.map_or(&[], |guard| &guard.nearest)
    }

    fn find_guard(&self, from: ScopeKey, wanted: TypeId) -> Option<(ScopeKey, Handler)> {
        let &(_, scope) = self.guards(from).iter().find(|guard| guard.0 == wanted)?;
        let guard = self.scopes[scope].rare.as_ref()?.guard.as_ref()?;
        Some((scope, guard.handler.clone()))
    }
}
