use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;

use camel_runtime::prelude::*;
use parking_lot::Mutex;
use tempfile::TempDir;

use super::{Certificates, eventually, free_port, skip};

/// `java/Broker.java`, running.
pub struct Artemis {
    pub port: u16,
    tls_options: Option<String>,
    folder: TempDir,
    process: Mutex<Option<(Child, BufReader<ChildStdout>)>>,
}

fn jars() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/jars")
}

impl Artemis {
    /// One for all the tests that leave it running.
    pub fn shared() -> Option<&'static Self> {
        static SHARED: LazyLock<Artemis> = LazyLock::new(|| Artemis::launch(None));
        Self::is_at_hand().map(|()| &*SHARED)
    }

    pub fn start() -> Option<Self> {
        Self::is_at_hand().map(|()| Self::launch(None))
    }

    /// One that wants TLS, a client certificate and a password.
    pub fn secure(certificates: &Certificates) -> Option<Self> {
        let store = certificates.path("store.p12");
        let stores = ["key", "trust"]
            .map(|kind| format!("{kind}StorePath={store};{kind}StorePassword=secret"));
        Self::is_at_hand().map(|()| {
            Self::launch(Some(format!("sslEnabled=true;needClientAuth=true;{}", stores.join(";"))))
        })
    }

    fn is_at_hand() -> Option<()> {
        if jars().join("Broker.class").exists() {
            Some(())
        } else {
            skip("Artemis is missing; `scripts/test jms` fetches it")
        }
    }

    fn launch(tls_options: Option<String>) -> Self {
        let broker = Self {
            port: free_port(),
            tls_options,
            folder: TempDir::new().unwrap(),
            process: Mutex::default(),
        };
        broker.revive();
        broker
    }

    /// Runs a class of `java/`.
    pub fn java(class: &str) -> Command {
        let (jars, mut java) = (jars().display().to_string(), Command::new("java"));
        java.args(["-Xmx1g", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=off"]);
        java.args(["-cp", &format!("{jars}:{jars}/*"), class]);
        java
    }

    pub fn revive(&self) {
        let mut command = Self::java("Broker");
        command.arg(self.folder.path()).arg(self.port.to_string()).args(&self.tls_options);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut answers = BufReader::new(process.stdout.take().unwrap());
        assert_eq!(next_line(&mut answers), "ready");
        *self.process.lock() = Some((process, answers));
    }

    pub fn kill(&self) {
        if let Some((mut process, _)) = self.process.lock().take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    /// `command` is `count`, `delivering`, `consumers` or `disconnect`.
    pub fn ask(&self, command: &str, queue: &str) -> usize {
        let mut held = self.process.lock();
        let (process, answers) = held.as_mut().unwrap();
        writeln!(process.stdin.as_mut().unwrap(), "{command} {queue}").unwrap();
        // Artemis can count a message that it drops twice.
        next_line(answers).parse::<isize>().unwrap().try_into().unwrap_or(0)
    }

    pub async fn until_holding(&self, queue: &str, count: usize) {
        eventually(&format!("`{queue}` held {count}"), async || self.ask("count", queue) == count)
            .await;
    }

    pub fn url(&self) -> String {
        format!("amqp://127.0.0.1:{}", self.port)
    }

    /// A context with this broker as its `"jms"`.
    pub fn context(&self) -> CamelContext {
        let context = CamelContext::new();
        context.register_connection("jms", JmsConnection::new(&self.url()).unwrap()).unwrap();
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

    /// Sends them in order, unless there are many.
    pub async fn send(&self, queue: &str, messages: impl IntoIterator<Item = Message>) {
        const AT_ONCE: usize = 200;
        let producer = self.run([]).await.producer(endpoint::Jms::queue(queue)).unwrap();
        let messages: Vec<Message> = messages.into_iter().collect();
        for batch in messages.chunks(if messages.len() > AT_ONCE { AT_ONCE } else { 1 }) {
            let send = |message: &Message| {
                let (producer, message) = (producer.clone(), message.clone());
                async move { producer.send(message).await.map(drop).unwrap() }
            };
            batch.iter().map(send).collect::<tokio::task::JoinSet<()>>().join_all().await;
        }
    }

    /// Takes all that the queue holds.
    pub async fn drain(&self, queue: &str) -> Vec<Message> {
        let source = endpoint::Jms::queue(queue).prefetch(1000);
        let context =
            self.run([route! { from(source).allow(poison_message).to("mock:all") }]).await;
        self.until_holding(queue, 0).await;
        context.stop().await.unwrap();
        context.mock("all").received()
    }
}

fn next_line(answers: &mut impl BufRead) -> String {
    answers.lines().next().expect("the broker has died").unwrap()
}

impl Drop for Artemis {
    fn drop(&mut self) {
        self.kill();
    }
}
