//! The `tab` binary as a process.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use tokio::sync::watch;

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
    child: Arc<Mutex<Child>>,
    printed: watch::Receiver<Vec<String>>,
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let ((output, pipe), (sender, printed)) = (std::io::pipe().unwrap(), watch::channel(Vec::new()));
        let child = command.stdout(pipe.try_clone().unwrap()).stderr(pipe).spawn().unwrap();
        std::thread::spawn(move || {
            for line in BufReader::new(output).lines().map_while(Result::ok) {
                eprintln!("{line}");
                sender.send_modify(|lines| lines.push(line));
            }
        });
        Self { child: Arc::new(Mutex::new(child)), printed }
    }

    pub fn lines(&self) -> Vec<String> {
        self.printed.borrow().clone()
    }

    /// Waits for a line that has this text.
    pub async fn line_with(&mut self, text: &str) -> String {
        let find = |lines: &Vec<String>| lines.iter().find(|line| line.contains(text)).cloned();
        let lines = self.printed.wait_for(|lines| find(lines).is_some()).await;
        find(&lines.unwrap_or_else(|_| panic!("it ended, and never printed {text}"))).unwrap()
    }

    /// Sends a signal such as `TERM`.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.lock().unwrap().id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// The most bytes that it has had in memory.
    #[cfg(target_os = "linux")]
    pub fn peak_memory(&self) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.lock().unwrap().id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
        peak.trim().parse::<usize>().unwrap() * 1024
    }

    /// Its exit code, once it has ended.
    pub fn exit_code(&self) -> Option<i32> {
        self.child.lock().unwrap().try_wait().unwrap()?.code()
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
