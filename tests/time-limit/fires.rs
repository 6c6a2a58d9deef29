//! The time limit ends a binary whose test hangs.

use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use shajara_time_limit as _;

#[test]
fn a_test_that_hangs_fails_its_binary() {
    const MARK: &str = "SHAJARA_TEST_HANGS";
    if env::var_os(MARK).is_some() {
        return thread::sleep(Duration::from_secs(60));
    }
    let output = Command::new(env::current_exe().unwrap())
        .arg("--test-threads=1")
        .envs([(MARK, "1"), ("SHAJARA_TIME_LIMIT", "2")])
        .current_dir(env!("CARGO_TARGET_TMPDIR"))
        .output()
        .unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(!output.status.success());
    assert!(stderr.contains("did not end within 2 s"), "{stderr}");
    assert!(stdout.contains("a_test_that_hangs_fails"), "{stdout}");
}
