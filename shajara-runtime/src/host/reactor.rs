//! The tokio runtimes that shajara starts, so that crates built on tokio work with no set-up.

/// A runtime with every driver that the program's tokio has been built with.
pub(super) fn tokio_runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
}

/// The tokio runtime of a run. When the run ends, it waits for none of tokio's blocking tasks.
pub(super) struct Host(Option<tokio::runtime::Runtime>);

impl Host {
    #[track_caller]
    pub(super) fn new(runtime: tokio::runtime::Runtime) -> Self {
        let host = Self(Some(runtime));
        // Only by trying can one learn whether tokio lets this thread block.
        if let Err(refusal) = crate::failure::catch(|| host.runtime().block_on(async {})) {
            refusal.discard();
            panic!(
                "`shajara::run` was called in an async tokio task, where it would block the \
                 runtime's thread; use `shajara::launch(routine).await`"
            );
        }
        host
    }

    pub(super) fn runtime(&self) -> &tokio::runtime::Runtime {
        self.0.as_ref().expect("it is taken only to be dropped")
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
