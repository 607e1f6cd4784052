use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use redis::FromRedisValue;
use tempfile::TempDir;

use super::{PATIENCE, free_port, skip};

/// Runs a command until standard input closes, and then kills it.
const WHILE_NEEDED: &str = r#""$@" >/dev/null & read -r _; kill -9 $!; wait"#;

pub struct Redis {
    pub port: u16,
    extra_arguments: Vec<String>,
    folder: TempDir,
    process: Option<Child>,
}

impl Redis {
    pub fn start() -> Option<Self> {
        Self::with("")
    }

    /// One that syncs each write to disk before it answers.
    pub fn durable() -> Option<Self> {
        Self::with("appendonly yes\nappendfsync always")
    }

    pub fn sentinel(master: &Self, settings: &str) -> Option<Self> {
        let watch = format!("sentinel monitor main 127.0.0.1 {} 1\n", master.port);
        let quick =
            "sentinel down-after-milliseconds main 500\nsentinel failover-timeout main 3000\n";
        Self::launch(&format!("{watch}{quick}{settings}"), vec!["--sentinel".into()])
    }

    /// `{port}` in the settings stands for its port.
    pub fn with(settings: &str) -> Option<Self> {
        Self::launch(&format!("save ''\nrepl-diskless-sync-delay 0\n{settings}"), Vec::new())
    }

    fn launch(settings: &str, extra_arguments: Vec<String>) -> Option<Self> {
        if Command::new("redis-server").arg("--version").output().is_err() {
            return skip("`redis-server` is missing; `scripts/test redis` fetches it");
        }
        let (port, folder) = (free_port(), TempDir::new().unwrap());
        let settings = format!("bind 127.0.0.1\nport {{port}}\n{settings}\n")
            .replace("{port}", &port.to_string());
        std::fs::write(folder.path().join("redis.conf"), settings).unwrap();
        let mut server = Self { port, extra_arguments, folder, process: None };
        server.revive();
        Some(server)
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.wait().unwrap();
        }
    }

    pub fn revive(&mut self) {
        let mut command = Command::new("sh");
        command
            .args(["-c", WHILE_NEEDED, "sh", "redis-server", "./redis.conf"])
            .args(&self.extra_arguments);
        command.current_dir(self.folder.path()).stdin(Stdio::piped()).stderr(Stdio::null());
        self.process = Some(command.spawn().unwrap());
        let began = Instant::now();
        while TcpStream::connect(("127.0.0.1", self.port)).is_err() {
            assert!(began.elapsed() < PATIENCE, "Redis did not start");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Runs a command whose words are separated by spaces.
    pub fn ask<T: FromRedisValue>(&self, command: &str) -> T {
        self.try_ask(command).unwrap()
    }

    pub fn try_ask<T: FromRedisValue>(&self, command: &str) -> redis::RedisResult<T> {
        let mut connection = redis::Client::open(self.url())?.get_connection()?;
        redis::Cmd::new().arg(command.split(' ').collect::<Vec<_>>()).query(&mut connection)
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.kill();
    }
}
