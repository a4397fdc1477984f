//! Another program's hook, run through the shell.

use std::io::{self, Read, Write};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tab_core::host::BoxFuture;
use tab_core::text::excerpt;

use super::InnerHook;
use crate::{Decision, Error, Result, ToolCall, Verdict, reason};

const DEADLINE: Duration = Duration::from_secs(5);
const MOST_OUTPUT: u64 = 1 << 20;

/// A command that speaks Claude Code's PreToolUse protocol. It blocks the calling thread for up to 5 s.
///
/// Exit 2 is a deny, and silence is no opinion. Unlike in Claude Code, any other failure is a deny too.
#[derive(Clone, Debug)]
pub struct CommandHook(String);

#[derive(Serialize)]
struct Event<'a> {
    hook_event_name: &'a str,
    #[serde(flatten)]
    call: &'a ToolCall,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    hook_specific_output: Answer,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    permission_decision: Verdict,
    permission_decision_reason: Option<String>,
}

impl CommandHook {
    /// The hook that `sh -c command` runs.
    pub fn new(command: impl Into<String>) -> Self {
        Self(command.into())
    }

    fn run(&self, call: &ToolCall) -> io::Result<(ExitStatus, Vec<u8>)> {
        let input = serde_json::to_vec(&Event { hook_event_name: "PreToolUse", call })?;
        let mut child =
            Command::new("sh").arg("-c").arg(&self.0).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let (started, (send, output)) = (Instant::now(), mpsc::channel());
        // A hook may answer without reading, so a failed write is not a failed hook.
        thread::spawn(move || stdin.write_all(&input));
        thread::spawn(move || {
            let mut bytes = Vec::new();
            send.send(stdout.take(MOST_OUTPUT).read_to_end(&mut bytes).map(|_| bytes))
        });
        if let Ok(bytes) = output.recv_timeout(DEADLINE) {
            while started.elapsed() < DEADLINE {
                if let Some(status) = child.try_wait()? {
                    return Ok((status, bytes?));
                }
                thread::sleep(Duration::from_micros(200));
            }
        }
        child.kill()?;
        child.wait()?;
        Err(io::Error::new(io::ErrorKind::TimedOut, "it gave no answer in 5 s"))
    }

    fn rule(&self, call: &ToolCall) -> Result<Option<Decision>> {
        let failed = |why: &dyn std::fmt::Display| Error::other(format!("the command `{}`: {why}", excerpt(&self.0)));
        let (status, output) = self.run(call).map_err(|error| failed(&error))?;
        let answer = serde_json::from_slice::<Envelope>(&output).map(|envelope| envelope.hook_specific_output);
        let deny = |why: Option<String>| Decision::deny(why.as_deref().unwrap_or(reason::BLOCKED_BY_SAFETY_RULE));
        match (status.code(), answer) {
            (Some(2), answer) => Ok(Some(deny(answer.ok().and_then(|answer| answer.permission_decision_reason)))),
            (Some(0), Ok(Answer { permission_decision, permission_decision_reason: reason })) => {
                Ok(Some(match permission_decision {
                    Verdict::Allow => Decision::Allow,
                    Verdict::Ask => Decision::Ask { reason },
                    Verdict::Deny => deny(reason),
                }))
            }
            (Some(0), Err(_)) if output.trim_ascii().is_empty() => Ok(None),
            (Some(0), Err(error)) => Err(failed(&format_args!("its output is no hook answer: {error}"))),
            _ => Err(failed(&status)),
        }
    }
}

impl InnerHook for CommandHook {
    fn decide<'a>(&'a self, call: &'a ToolCall) -> BoxFuture<'a, Result<Option<Decision>>> {
        Box::pin(async move { self.rule(call) })
    }
}
