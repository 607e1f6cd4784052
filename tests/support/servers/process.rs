use std::net::TcpStream;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::{PATIENCE, skip};

const NOBODY: u32 = 65534;

/// A server that is signalled when this is dropped, or when the test's process dies.
pub(super) struct Process(Child);

impl Process {
    /// A command to which the server's program and arguments are added.
    pub(super) fn command(folder: &Path, signal: &str) -> Command {
        let while_needed =
            format!(r#""$@" >>server.log 2>&1 & read -r _; kill -{signal} $!; wait"#);
        let mut command = Command::new("sh");
        command
            .args(["-c", &while_needed, "sh"])
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stderr(Stdio::null());
        command
    }

    pub(super) fn listening(command: &mut Command, port: u16) -> Self {
        Self::ready(command, || TcpStream::connect(("127.0.0.1", port)).is_ok())
    }

    pub(super) fn ready(command: &mut Command, is_ready: impl Fn() -> bool) -> Self {
        let (process, began) = (Self(command.spawn().unwrap()), Instant::now());
        while !is_ready() {
            let log =
                || std::fs::read_to_string(command.get_current_dir().unwrap().join("server.log"));
            assert!(
                began.elapsed() < PATIENCE,
                "{command:?} did not start:\n{}",
                log().unwrap_or_default()
            );
            std::thread::sleep(Duration::from_millis(20));
        }
        process
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}

pub(super) fn need(program: &str, suite: &str) -> Option<()> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    if std::env::split_paths(&path).any(|folder| folder.join(program).exists()) {
        return Some(());
    }
    skip(&format!("`{program}` is missing; `scripts/test {suite}` fetches it"))
}

/// For servers that refuse to run as root. It gives them their folder and the files in it.
pub(super) fn not_as_root<'c>(command: &'c mut Command, folder: &Path) -> &'c mut Command {
    if tempfile::tempfile().unwrap().metadata().unwrap().uid() == 0 {
        for path in
            folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).chain([folder.to_owned()])
        {
            std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}
