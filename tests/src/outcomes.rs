//! A scope's result in a form that one assertion can compare.

use shajara::ScopeError;

/// The message of each failure, in order.
pub fn messages(error: &ScopeError) -> Vec<String> {
    let failures = error.failures().iter();
    failures.map(|each| each.error().to_string()).collect()
}

/// `ok`, `timeout`, `cancel`, or `failed: ` and the message of each failure.
pub fn ending<T>(outcome: &Result<T, ScopeError>) -> String {
    match outcome {
        Ok(_) => "ok".to_owned(),
        Err(error) if error.is_timeout() => "timeout".to_owned(),
        Err(error) if error.is_canceled() => "cancel".to_owned(),
        Err(error) => format!("failed: {}", messages(error).join(", ")),
    }
}
