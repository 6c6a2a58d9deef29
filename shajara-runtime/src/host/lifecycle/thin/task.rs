//! The task of a `Scope::spawn` that starts thin.

use std::task::{Context, Poll};

use super::ThinLaunch;
use super::set::{Parked, Vacancy};
use crate::base::label::Label;
use crate::host::lifecycle::launched::BackgroundDriver;
use crate::host::lifecycle::owner::LaunchKind;
use crate::host::lifecycle::platform::background;
use crate::host::lifecycle::task::{BackgroundTask, Purpose};
use crate::kernel::{Polled, ThinRoot};

/// Puts `root` in `vacancy`, and starts a task that polls it.
pub(crate) fn spawn(vacancy: Vacancy<'_>, label: Label, root: ThinRoot) {
    let (ambient, parked) = (vacancy.ambient().clone(), Parked { root, waker: None });
    let launch = ThinLaunch {
        root: None,
        site: label.site,
        membership: Some(vacancy.park(label, LaunchKind::Spawned, parked)),
        promoted: None,
    };
    background::spawn(ambient, Purpose::Work, SpawnedTask::Thin(launch));
}

enum SpawnedTask {
    Thin(ThinLaunch),
    Shared(BackgroundDriver),
}

impl SpawnedTask {
    fn share(&mut self) -> &mut BackgroundDriver {
        match self {
            Self::Shared(driver) => driver,
            Self::Thin(launch) => {
                *self = Self::Shared(BackgroundDriver::of_thin_task(launch.share()));
                self.share()
            }
        }
    }
}

impl BackgroundTask for SpawnedTask {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if let Self::Thin(launch) = self {
            match launch.poll(context.waker()) {
                Polled::Ended => return Poll::Ready(()),
                Polled::Waiting => return Poll::Pending,
                Polled::Promoted => {}
            }
        }
        self.share().poll(context)
    }

    fn lose_runtime(&mut self) -> bool {
        self.share().lose_runtime()
    }
}
