//! What a launch inherits, and from where (rule 38).

use std::mem;

use crate::base::label::Site;
use crate::base::sync::Arc;
use crate::host::lifecycle::platform::ambient::Ambient;
use crate::host::lifecycle::scope::request;
use crate::host::lifecycle::thin;
use crate::kernel::{Bindings, Observer, TreeOptions, running};
use crate::observe::{Subscriber, default_observers};
use crate::ops;

/// What was in force where a launch was made, until it starts.
pub(crate) struct Inheritance {
    observers: Vec<Arc<dyn Observer>>,
    options: Option<Box<TreeOptions>>,
}

impl Inheritance {
    /// For a launch that is polled where it is made.
    #[inline]
    pub(super) fn at_first_poll() -> Self {
        Self::of(None)
    }

    /// For `launch`. A plain thread of a run keeps the real clock, since the run counts it as busy.
    pub(crate) fn here() -> Self {
        Self::of(of_caller())
    }

    /// For the launches of a `Scope`.
    pub(super) fn for_scope() -> Self {
        let options = of_caller().map(with_clock_of_run);
        Self::of(options.or_else(|| Ambient::options_of_run().map(Box::new)))
    }

    /// For `shajara::start`, whose work outlasts the request that happened to start it.
    pub(super) fn clock_only() -> Self {
        let mut inherited = Self::for_scope();
        if let Some(options) = &mut inherited.options {
            options.idle = options.idle.as_ref().map(|idle| idle.for_daemon());
            (options.bindings, options.grace) = (Bindings::default(), None);
        }
        inherited
    }

    #[inline]
    pub(crate) fn of(options: Option<Box<TreeOptions>>) -> Self {
        Self {
            observers: default_observers(Subscriber::Current),
            options,
        }
    }

    /// Returns the options of a launch that is being polled for the first time.
    #[inline]
    pub(super) fn take_for_poll(&mut self) -> TreeOptions {
        let is_run = self.options.as_ref().is_some_and(|options| options.is_run);
        if is_run || !running::is_process() {
            return self.take();
        }
        self.options = None;
        let mut options = TreeOptions::of_launch();
        options.observers.append(&mut self.observers);
        options
    }

    /// Returns the options of a launch that no process is polling.
    #[inline]
    pub(crate) fn take(&mut self) -> TreeOptions {
        let mut options = match self.options.take().or_else(request::options) {
            Some(options) => *options,
            None => TreeOptions::default(),
        };
        if options.clock.has_stopped() {
            // Only the context outlasts a run.
            let bindings = mem::take(&mut options.bindings);
            options = TreeOptions::default();
            options.bindings = bindings;
        }
        if !options.is_run && !options.clock.is_virtual() {
            Ambient::follow_runtime_clock(&mut options);
        }
        options.observers.append(&mut self.observers);
        options
    }

    /// Whether a launch with this inheritance may start thin on this thread, and wait so.
    pub(super) fn may_be_thin(&self, site: &'static Site) -> bool {
        thin::may_start(site) && self.options.as_ref().is_none_or(|it| it.may_stay_thin())
    }

    /// Returns the options of a thin launch, or those for a layer to fork.
    pub(super) fn into_options(self) -> Option<Box<TreeOptions>> {
        self.options
    }
}

/// What the calling code passes on to background work.
fn of_caller() -> Option<Box<TreeOptions>> {
    if running::is_process() {
        return Some(Box::new(TreeOptions::of_background()));
    }
    let Some(bindings) = ops::bindings() else {
        return request::options();
    };
    let mut options = Box::<TreeOptions>::default();
    options.bindings = bindings;
    Some(options)
}

/// Gives the clock of the run to options that a `blocking!` closure passes on.
fn with_clock_of_run(mut options: Box<TreeOptions>) -> Box<TreeOptions> {
    if !running::is_process()
        && let Some(run) = Ambient::options_of_run()
    {
        (options.clock, options.idle) = (run.clock, run.idle);
    }
    options
}
