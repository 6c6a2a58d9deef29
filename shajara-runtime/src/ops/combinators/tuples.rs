//! `all!` and `race!`, whose arms come as a nested tuple: `(a, (b, ()))`.

use slotmap::Key;

use super::Enter;
use super::arms::{self, Arms, discard, drive, finish, next_end};
use crate::label::Site;
use crate::lower::Job;
use crate::raw::{Cx, Join};
use crate::tree::{ArmKey, Contest};

/// `all!`.
pub fn all<A: AllArms>(_: Cx<'_>, site: &'static Site, arms: A) -> Enter<A, A::Values> {
    drive(site, async move {
        let joins = arms.start();
        let mut whole = true;
        for _ in 0..A::COUNT {
            whole &= next_end().await.error.is_none();
        }
        finish(whole.then(|| A::take(joins))).await
    })
}

/// Arms that each give a type of their own.
pub trait AllArms {
    type Values;
    type Joins;
    const COUNT: usize;

    fn start(self) -> Self::Joins;

    fn take(joins: Self::Joins) -> Self::Values;
}

/// Keeps a private type out of [`AllArms`].
pub struct Claim<T>(Join<T>);

impl<T> Drop for Claim<T> {
    fn drop(&mut self) {
        discard(self.0.take());
    }
}

impl AllArms for () {
    type Values = ();
    type Joins = ();
    const COUNT: usize = 0;

    fn start(self) {}

    fn take((): ()) {}
}

impl<W, T, Rest: AllArms> AllArms for (Job<W, T>, Rest) {
    type Values = (T, Rest::Values);
    type Joins = (Claim<T>, Rest::Joins);
    const COUNT: usize = 1 + Rest::COUNT;

    fn start(self) -> Self::Joins {
        arms::start(self.0.task, Contest::Every, ArmKey::null());
        (Claim(self.0.join), self.1.start())
    }

    fn take((mut first, rest): Self::Joins) -> Self::Values {
        (
            first.0.take().expect("an arm with no error has a value"),
            Rest::take(rest),
        )
    }
}

/// `race!`.
pub fn race<T, A: RaceArms<T>>(_: Cx<'_>, site: &'static Site, arms: A) -> Enter<A, T> {
    drive(site, async move {
        let mut field = Field(Arms::new(Contest::First));
        arms.start(&mut field);
        let mut winner = None;
        while field.0.live() > 0 {
            let ended = field.0.collect(next_end().await);
            winner = winner.or(ended.result.ok());
        }
        finish(winner).await
    })
}

/// Arms that all give a `T`.
#[diagnostic::on_unimplemented(
    message = "the arms of `race!` must all give the same type",
    note = "have each arm give a variant of one enum"
)]
pub trait RaceArms<T> {
    fn start(self, field: &mut Field<T>);
}

/// Keeps a private type out of [`RaceArms`].
pub struct Field<T>(Arms<T>);

impl<T> RaceArms<T> for () {
    fn start(self, _: &mut Field<T>) {}
}

impl<W, T, Rest: RaceArms<T>> RaceArms<T> for (Job<W, T>, Rest) {
    fn start(self, field: &mut Field<T>) {
        field.0.start(self.0);
        self.1.start(field);
    }
}
