//! What reached the report hook. A program has one hook, so every test shares this one.

use std::sync::{Mutex, Once};

use crate::messages;

static REPORTS: Mutex<Vec<(String, Vec<String>)>> = Mutex::new(Vec::new());

/// The reports that name one scope. Give each test's scope a name of its own.
pub struct Reports(String);

impl Reports {
    /// Starts to listen for reports whose text has `scope` in it.
    pub fn about(scope: &str) -> Self {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| {
            shajara::set_report_hook(|error| {
                let report = (format!("{error:?}"), messages(error));
                REPORTS.lock().unwrap().push(report);
            });
        });
        Self(format!("`{scope}`"))
    }

    /// Gives the messages of the failures reported so far, and forgets them.
    pub fn take(&self) -> Vec<String> {
        let mut reports = REPORTS.lock().unwrap();
        let own = reports.extract_if(.., |(text, _)| text.contains(&self.0));
        own.flat_map(|(_, messages)| messages).collect()
    }
}
