use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

/// A process of `worker/`, which is killed with SIGKILL when this is dropped.
pub struct Worker {
    process: Child,
    said: BufReader<ChildStdout>,
}

/// Starts `worker/main.rs` with these arguments. Its log is dropped, unless `; log = FILE` follows.
#[macro_export]
macro_rules! worker {
    ($($argument:expr),+) => {
        $crate::worker!($($argument),+; log = std::process::Stdio::null())
    };
    ($($argument:expr),+; log = $log:expr) => {
        $crate::Worker::with_log(std::process::Command::new(env!("CARGO_BIN_EXE_worker"))$(.arg($argument.to_string()))+, $log.into())
    };
}

impl Worker {
    pub fn start(command: &mut Command) -> Self {
        Self::with_log(command, Stdio::null())
    }

    pub fn with_log(command: &mut Command, log: Stdio) -> Self {
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        Self { said: BufReader::new(process.stdout.take().unwrap()), process }
    }

    pub fn tell(&mut self, line: &str) {
        writeln!(self.process.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    pub fn next_line(&mut self) -> String {
        (&mut self.said).lines().next().expect("the worker has ended").unwrap()
    }

    /// Returns the lines that were not read.
    pub fn kill(&mut self) -> Vec<String> {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
        (&mut self.said).lines().map(Result::unwrap).collect()
    }

    /// `signal` is a name such as `STOP`.
    pub fn signal(&self, signal: &str) {
        let kill = format!("kill -{signal} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Sends SIGTERM, and expects a clean end.
    pub async fn terminate(&mut self) {
        self.signal("TERM");
        crate::servers::eventually("it ended", async || self.process.try_wait().unwrap().is_some())
            .await;
        assert!(self.process.wait().unwrap().success(), "{:?}", self.kill());
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.kill();
    }
}
