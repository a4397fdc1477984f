//! The `tab` binary as a process.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

/// The binary, which sees none of the developer's own variables.
pub fn tab() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tab"));
    command.env_clear();
    command
}

/// Runs a command to its end without blocking the servers that it talks to. Gives its exit code, output and errors.
pub async fn run(mut command: Command) -> (i32, String, String) {
    let output = tokio::task::spawn_blocking(move || command.output()).await.unwrap().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

/// A command that runs until it is dropped. What it prints is shown if the test fails.
pub struct Running {
    pub child: Arc<Mutex<Child>>,
    lines: UnboundedReceiver<String>,
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let ((printed, pipe), (sender, lines)) = (std::io::pipe().unwrap(), unbounded_channel());
        let child = command.stdout(pipe.try_clone().unwrap()).stderr(pipe).spawn().unwrap();
        std::thread::spawn(move || {
            for line in BufReader::new(printed).lines().map_while(Result::ok) {
                eprintln!("{line}");
                drop(sender.send(line));
            }
        });
        Self { child: Arc::new(Mutex::new(child)), lines }
    }

    /// The next line that has this text.
    pub async fn line_with(&mut self, text: &str) -> String {
        loop {
            let line = self.lines.recv().await.unwrap_or_else(|| panic!("it ended, and never printed {text}"));
            if line.contains(text) {
                return line;
            }
        }
    }

    /// Does `kill -9`, and returns once the process is gone.
    pub fn killer(&self) -> impl Fn() + Send + Sync + use<> {
        let child = self.child.clone();
        move || {
            let mut child = child.lock().unwrap();
            child.kill().and_then(|()| child.wait()).unwrap();
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.killer()();
    }
}
