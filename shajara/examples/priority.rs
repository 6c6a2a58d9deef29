//! A scheduler that gives the next turn to the most urgent ready process.
//!
//! `cargo run --example priority`

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};

use shajara::prelude::*;
use shajara::{Policy, Ready, Scheduler};

/// Runs the process with the highest priority, and equals in the order that they became ready.
///
/// Priority is strict: a process that is always ready starves the lower ones of its subtree.
struct Priority<P> {
    priority_of: fn(&Ready) -> P,
    /// No queue in here is empty.
    queues: BTreeMap<P, VecDeque<Ready>>,
}

impl<P> Priority<P> {
    fn by(priority_of: fn(&Ready) -> P) -> Self {
        Self {
            priority_of,
            queues: BTreeMap::new(),
        }
    }
}

impl<P: Ord + Send + 'static> Scheduler for Priority<P> {
    fn push(&mut self, process: Ready) {
        let priority = (self.priority_of)(&process);
        self.queues.entry(priority).or_default().push_back(process);
    }

    fn pop(&mut self) -> Option<Ready> {
        let mut highest = self.queues.last_entry()?;
        let process = highest.get_mut().pop_front();
        if highest.get().is_empty() {
            highest.remove();
        }
        process
    }
}

fn urgency(process: &Ready) -> u8 {
    match &*process.name() {
        "keystroke" => 2,
        "backup" => 0,
        _ => 1,
    }
}

/// Runs four processes of two turns each, and gives their names in the order of the turns.
#[routine]
fn turns(policy: Policy) -> Result<String> {
    let turns = RefCell::new(Vec::new());
    let turns = &turns;
    autonomy!(policy, || {
        for name in ["backup", "index", "sync", "keystroke"] {
            spawn!(name, move || {
                turns.borrow_mut().push(name);
                cede!();
                turns.borrow_mut().push(name);
            });
        }
    })?;
    Ok(turns.take().join(" "))
}

#[shajara::main]
fn main() -> Result<()> {
    let by_urgency = Policy::new().scheduler(Priority::by(urgency));
    println!("by arrival:  {}", turns(Policy::new()).await?);
    println!("by priority: {}", turns(by_urgency).await?);
    Ok(())
}

// Rule 14.
#[shajara::test]
fn urgent_processes_go_first_and_equals_take_turns() -> Result<()> {
    let by_urgency = Policy::new().scheduler(Priority::by(urgency));
    assert_eq!(
        turns(Policy::new()).await?,
        "backup index sync keystroke backup index sync keystroke"
    );
    assert_eq!(
        turns(by_urgency).await?,
        "keystroke keystroke index sync index sync backup backup"
    );
    Ok(())
}
