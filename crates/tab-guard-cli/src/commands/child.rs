//! Waiting on other processes, for a bounded time.

use std::io::{self, Seek, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(8);

/// Runs a program, and returns what it printed if it succeeded in time.
pub(super) fn output_of(command: &mut Command, input: &str) -> Option<String> {
    // Files, unlike pipes, cannot be held open by something that the program leaves running.
    let (mut stdin, mut stdout) = (tempfile::tempfile().ok()?, tempfile::tempfile().ok()?);
    stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).ok()?;
    let mut child = command.stdin(stdin).stdout(stdout.try_clone().ok()?).stderr(Stdio::null()).spawn().ok()?;
    let Some(status) = wait_for(|| child.try_wait().ok()?) else {
        let _ = child.kill().and_then(|()| child.wait());
        return None;
    };
    stdout.rewind().and_then(|()| io::read_to_string(stdout)).ok().filter(|_| status.success())
}

pub(super) fn wait_for<T>(mut ready: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    loop {
        match ready() {
            None if started.elapsed() < PATIENCE => std::thread::sleep(Duration::from_millis(5)),
            done => return done,
        }
    }
}
