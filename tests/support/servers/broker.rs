//! A broker of any kind, which answers commands on its standard input.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{AckMode, Sink, Source, Tls};
use parking_lot::Mutex;
use tempfile::TempDir;

use super::process::Process;
use super::{Certificates, eventually, free_port, skip};

/// What differs between brokers.
pub trait Kind: Sized + Send + Sync + 'static {
    /// The scheme of its endpoints, and its suite.
    const NAME: &str;
    const URL_SCHEME: &str;
    type Endpoint: Source + Sink + Clone;

    fn shared() -> &'static OnceLock<Broker<Self>>;

    /// With certificates it wants TLS, and the user `app` with the password `s3cr@t`.
    fn launch(folder: &Path, port: u16, certificates: Option<&Certificates>) -> Option<Launch>;

    fn connect(context: &CamelContext, url: &str, tls: Option<Tls>, timeout: Duration);

    fn endpoint(name: &str, reading: Reading) -> Self::Endpoint;
}

pub struct Launch {
    pub(super) command: Command,
    pub(super) _helper: Option<Process>,
}

#[derive(Clone, Copy)]
pub struct Reading {
    pub ack: AckMode,
    pub prefetch: usize,
    pub redelivery_delay: Duration,
}

impl Reading {
    pub const USUAL: Self =
        Self { ack: AckMode::Manual, prefetch: 100, redelivery_delay: Duration::from_millis(20) };
}

pub struct Broker<K> {
    pub port: u16,
    process: Mutex<Option<(Child, BufReader<ChildStdout>)>>,
    launch: Mutex<Launch>,
    _folder: TempDir,
    kind: std::marker::PhantomData<K>,
}

fn jars<K: Kind>() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/jars").join(K::NAME)
}

impl<K: Kind> Broker<K> {
    /// One for all the tests that leave it running.
    pub fn shared() -> Option<&'static Self> {
        static STARTING: Mutex<()> = Mutex::new(());
        let _alone = STARTING.lock();
        if K::shared().get().is_none() {
            _ = K::shared().set(Self::start()?);
        }
        K::shared().get()
    }

    pub fn start() -> Option<Self> {
        Self::launch(None)
    }

    pub fn secure(certificates: &Certificates) -> Option<Self> {
        Self::launch(Some(certificates))
    }

    fn launch(certificates: Option<&Certificates>) -> Option<Self> {
        if !jars::<K>().join("Peer.class").exists() {
            return skip(&format!("its jars are missing; `scripts/test {}` fetches them", K::NAME));
        }
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let launch = K::launch(folder.path(), port, certificates)?.into();
        let broker = Self {
            port,
            process: Mutex::default(),
            launch,
            _folder: folder,
            kind: std::marker::PhantomData,
        };
        broker.revive();
        Some(broker)
    }

    /// Runs a class from this kind's folder in `java/`.
    pub fn java(class: &str) -> Command {
        let (jars, mut java) = (jars::<K>().display().to_string(), Command::new("java"));
        java.args(["-Xmx1g", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=off"]);
        java.args(["-cp", &format!("{jars}:{jars}/*"), class]);
        java
    }

    pub fn revive(&self) {
        let mut process = self
            .launch
            .lock()
            .command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut answers = BufReader::new(process.stdout.take().unwrap());
        let mut said = Vec::new();
        let is_ready = (&mut answers)
            .lines()
            .map(Result::unwrap)
            .inspect(|line| said.push(line.clone()))
            .any(|line| line == "ready");
        *self.process.lock() = Some((process, answers));
        assert!(is_ready, "the broker did not start: {}", said.join("\n"));
    }

    /// Each knows `create`, `count` (of what is not acknowledged), `consumers` and `disconnect`.
    pub fn ask(&self, command: &str, queue: &str) -> usize {
        let mut held = self.process.lock();
        let (process, answers) = held.as_mut().unwrap();
        writeln!(process.stdin.as_mut().unwrap(), "{command} {queue}").unwrap();
        let answer = answers.lines().next().expect("the broker has died").unwrap();
        // Artemis can count a message that it drops twice.
        answer.parse::<isize>().expect(&answer).try_into().unwrap_or(0)
    }

    pub async fn until_holding(&self, queue: &str, count: usize) {
        eventually(&format!("`{queue}` held {count}"), async || self.ask("count", queue) == count)
            .await;
    }

    pub async fn until_read_by(&self, queue: &str, count: usize) {
        eventually(&format!("`{queue}` had {count} consumers"), async || {
            self.ask("consumers", queue) == count
        })
        .await;
    }

    pub fn url(&self) -> String {
        format!("{}://127.0.0.1:{}", K::URL_SCHEME, self.port)
    }

    /// The endpoint of a queue, which is made if need be.
    pub fn queue(&self, name: &str) -> K::Endpoint {
        self.reading(name, Reading::USUAL)
    }

    pub fn reading(&self, name: &str, reading: Reading) -> K::Endpoint {
        self.ask("create", name);
        K::endpoint(name, reading)
    }

    /// A context with this broker under its usual name.
    pub fn context(&self) -> CamelContext {
        let context = CamelContext::new();
        K::connect(&context, &self.url(), None, Duration::from_secs(30));
        context
    }

    pub async fn run(&self, routes: impl IntoIterator<Item = Route>) -> CamelContext {
        let context = self.context();
        for route in routes {
            context.add_route(route).unwrap();
        }
        context.start().await.unwrap();
        context
    }

    pub async fn send(&self, queue: &str, messages: impl IntoIterator<Item = Message>) {
        self.send_to(self.queue(queue), messages).await;
    }

    /// Sends them in order, unless there are many.
    pub async fn send_to(&self, sink: impl Sink, messages: impl IntoIterator<Item = Message>) {
        const AT_ONCE: usize = 200;
        let context = self.context();
        let producer = context.producer(sink).unwrap();
        context.start().await.unwrap();
        let messages: Vec<Message> = messages.into_iter().collect();
        for batch in messages.chunks(if messages.len() > AT_ONCE { AT_ONCE } else { 1 }) {
            let send = |message: &Message| {
                let (producer, message) = (producer.clone(), message.clone());
                async move { producer.send(message).await.map(drop).unwrap() }
            };
            batch.iter().map(send).collect::<tokio::task::JoinSet<()>>().join_all().await;
        }
        context.stop().await.unwrap();
    }

    /// Takes all that the queue holds.
    pub async fn drain(&self, queue: &str) -> Vec<Message> {
        let source = self.reading(queue, Reading { prefetch: 1000, ..Reading::USUAL });
        let context =
            self.run([route! { from(source).allow(poison_message).to("mock:all") }]).await;
        self.until_holding(queue, 0).await;
        context.stop().await.unwrap();
        context.mock("all").received()
    }
}

impl<K> Broker<K> {
    pub fn kill(&self) {
        if let Some((mut process, _)) = self.process.lock().take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }
}

impl<K> Drop for Broker<K> {
    fn drop(&mut self) {
        self.kill();
    }
}
