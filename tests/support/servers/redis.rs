use redis::FromRedisValue;
use tempfile::TempDir;

use super::free_port;
use super::process::{Process, need};

pub struct Redis {
    pub port: u16,
    extra_arguments: Vec<String>,
    folder: TempDir,
    process: Option<Process>,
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
        need("redis-server", "redis")?;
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
        self.process = None;
    }

    pub fn revive(&mut self) {
        let mut command = Process::command(self.folder.path(), "KILL");
        command.args(["redis-server", "./redis.conf"]).args(&self.extra_arguments);
        self.process = Some(Process::listening(&mut command, self.port));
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
