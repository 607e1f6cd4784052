use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use camel_runtime::tokio_postgres::{self, Client, NoTls};
use tempfile::TempDir;

use super::process::{Process, need, not_as_root};
use super::{Certificates, free_port};

/// The user `camel` needs no password. On a server with TLS, `app` needs `p@ss/word` and a
/// certificate. On one without, a user whom a test makes needs a password.
pub struct Postgres {
    pub port: u16,
    process: Option<Process>,
    folder: TempDir,
}

const SECURE_ACCESS: &str = "host all camel 127.0.0.1/32 trust\nhostssl all app 127.0.0.1/32 scram-sha-256 clientcert=verify-ca\n";
const PLAIN_ACCESS: &str =
    "host all camel 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n";

impl Postgres {
    /// The URL of a new database on a server that is shared by the tests that leave it running.
    pub async fn database() -> Option<String> {
        static SHARED: LazyLock<Postgres> = LazyLock::new(|| Postgres::launch(None));
        static MADE: AtomicU32 = AtomicU32::new(0);
        need("initdb", "postgres")?;
        let name = format!("test{}", MADE.fetch_add(1, Relaxed));
        Self::client(&SHARED.url())
            .await
            .batch_execute(&format!("CREATE DATABASE {name}"))
            .await
            .unwrap();
        Some(format!("postgres://camel@127.0.0.1:{}/{name}", SHARED.port))
    }

    pub fn start() -> Option<Self> {
        need("initdb", "postgres").map(|()| Self::launch(None))
    }

    pub async fn secure(certificates: &Certificates) -> Option<Self> {
        let server = need("initdb", "postgres").map(|()| Self::launch(Some(certificates)))?;
        Self::client(&server.url())
            .await
            .batch_execute("CREATE USER app SUPERUSER PASSWORD 'p@ss/word'")
            .await
            .unwrap();
        Some(server)
    }

    fn launch(certificates: Option<&Certificates>) -> Self {
        let (port, folder) = (free_port(), TempDir::new().unwrap());
        let mut settings = format!(
            "listen_addresses = '127.0.0.1'\nport = {port}\nunix_socket_directories = ''\nmax_connections = 300\n"
        );
        if let Some(certificates) = certificates {
            for name in ["ca.pem", "leaf.pem", "leaf.key"] {
                std::fs::copy(certificates.path(name), folder.path().join(name)).unwrap();
            }
            settings += "ssl = on\nssl_ca_file = '../ca.pem'\nssl_cert_file = '../leaf.pem'\nssl_key_file = '../leaf.key'\n";
        }
        let mut initdb = Command::new("initdb");
        initdb
            .args("data --no-sync --username camel --encoding UTF8 --locale C".split(' '))
            .current_dir(&folder);
        let made = not_as_root(&mut initdb, folder.path()).output().unwrap();
        assert!(made.status.success(), "{made:?}");
        std::fs::write(folder.path().join("data/postgresql.auto.conf"), settings).unwrap();
        let access = if certificates.is_some() { SECURE_ACCESS } else { PLAIN_ACCESS };
        std::fs::write(folder.path().join("data/pg_hba.conf"), access).unwrap();
        let mut server = Self { port, process: None, folder };
        server.revive();
        server
    }

    /// As a crash does: the next start recovers from the log.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Stops each of its processes until the result is dropped. Its sockets stay open.
    pub async fn freeze(&self) -> impl Drop + use<> {
        let others = "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()";
        let mut ids = Self::column(&self.url(), others).await;
        let lock = std::fs::read_to_string(self.folder.path().join("data/postmaster.pid")).unwrap();
        ids.extend(lock.lines().next().map(str::to_owned));
        let frozen = Frozen(ids.join(" "));
        frozen.signal("STOP");
        frozen
    }

    pub fn revive(&mut self) {
        let (mut command, port) =
            (Process::command(self.folder.path(), "QUIT"), self.port.to_string());
        let is_ready = || {
            Command::new("pg_isready")
                .args(["-q", "-h", "127.0.0.1", "-p", &port])
                .status()
                .unwrap()
                .success()
        };
        self.process = Some(Process::ready(
            not_as_root(command.args(["postgres", "-D", "data"]), self.folder.path()),
            is_ready,
        ));
    }

    pub fn url(&self) -> String {
        format!("postgres://camel@127.0.0.1:{}/postgres", self.port)
    }

    pub async fn client(url: &str) -> Client {
        let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
        tokio::spawn(connection);
        client
    }

    /// The first column of each row, as text.
    pub async fn column(url: &str, sql: &str) -> Vec<String> {
        let messages = Self::client(url).await.simple_query(sql).await.unwrap();
        let first = |message: &tokio_postgres::SimpleQueryMessage| match message {
            tokio_postgres::SimpleQueryMessage::Row(row) => {
                Some(row.get(0).unwrap_or("null").to_owned())
            }
            _ => None,
        };
        messages.iter().filter_map(first).collect()
    }

    pub async fn count(url: &str, rows: &str) -> usize {
        Self::column(url, &format!("SELECT count(*) FROM {rows}")).await[0].parse().unwrap()
    }
}

/// The ids of a server's processes.
struct Frozen(String);

impl Frozen {
    fn signal(&self, name: &str) {
        // It fails for a session that has ended meanwhile, and still signals the others.
        Command::new("sh").args(["-c", &format!("kill -{name} {}", self.0)]).output().unwrap();
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        self.signal("CONT");
    }
}

/// `PgBouncer` in transaction mode, which gives each transaction the next of four connections.
pub struct Pooler {
    pub url: String,
    _process: Process,
    _folder: TempDir,
}

impl Pooler {
    pub fn before(url: &str) -> Option<Self> {
        need("pgbouncer", "postgres")?;
        let (target, database) = url.rsplit(':').next()?.split_once('/')?;
        let (port, folder) = (free_port(), TempDir::new().unwrap());
        let settings = format!(
            "[databases]\npooled = host=127.0.0.1 port={target} dbname={database} user=camel\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n"
        );
        std::fs::write(folder.path().join("pooler.ini"), settings).unwrap();
        let mut command = Process::command(folder.path(), "KILL");
        let process = Process::listening(
            not_as_root(command.args(["pgbouncer", "pooler.ini"]), folder.path()),
            port,
        );
        Some(Self {
            url: format!("postgres://camel@127.0.0.1:{port}/pooled"),
            _process: process,
            _folder: folder,
        })
    }
}
