//! Drops a tree by force, because the paused runtime whose clock it follows is gone (rule 46).

use super::Tree;
use super::flags::Flags;
use crate::error::RawFailure;

impl Tree {
    /// Forces the root, and fails it for each cleanup that is under way. A `defer!` that has not begun
    /// reports itself when its frame is dropped.
    #[cold]
    pub(in crate::kernel) fn crash(&self) {
        let state = self.state.borrow();
        let root = state.root;
        if (state.scopes[root].cold.as_ref()).is_some_and(|cold| cold.forced) {
            return;
        }
        let (mut cleanups, mut scopes) = (Vec::new(), vec![root]);
        while let Some(scope) = scopes.pop() {
            let scope = &state.scopes[scope];
            for key in state.list(scope.members).chain(state.list(scope.daemons)) {
                if state.processes[key].flags.contains(Flags::CLEANING) {
                    cleanups.push(state.describe(key));
                }
                scopes.extend(state.child(key));
            }
        }
        drop(state);
        self.update(|state| state.force(root));
        for cleanup in cleanups {
            let text =
                format!("a cleanup was cut short, because its paused runtime ended: {cleanup}");
            self.fail_scope(root, RawFailure::error(text).in_cleanup());
        }
        self.run_deferred();
    }
}
