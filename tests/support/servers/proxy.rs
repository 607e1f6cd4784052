use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, copy};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

/// Passes connections on to a port, until it is told to swallow or hold the answers, or to cut them.
pub struct Proxy {
    pub port: u16,
    silences: watch::Sender<()>,
    cuts: watch::Sender<()>,
    is_holding: watch::Sender<bool>,
    delay: watch::Sender<Duration>,
}

impl Proxy {
    pub async fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Self {
            port: listener.local_addr().unwrap().port(),
            silences: watch::Sender::new(()),
            cuts: watch::Sender::new(()),
            is_holding: watch::Sender::new(false),
            delay: watch::Sender::default(),
        };
        let silences = proxy.silences.clone();
        let cuts = proxy.cuts.clone();
        let is_holding = proxy.is_holding.clone();
        let delay = proxy.delay.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let relaying = relay(client, target, silences.subscribe(), is_holding.subscribe());
                let mut cut = cuts.subscribe();
                let delay = *delay.borrow();
                tokio::spawn(async move {
                    if !delay.is_zero() {
                        tokio::time::sleep(delay).await;
                    }
                    tokio::select! {
                        _ = relaying => {}
                        Ok(()) = cut.changed() => {}
                    }
                });
            }
        });
        proxy
    }

    /// The connections that are open stay open, and answer nothing more. New ones work.
    pub fn go_silent(&self) {
        self.silences.send_replace(());
    }

    /// Closes the connections that are open. New ones work.
    pub fn cut(&self) {
        self.cuts.send_replace(());
    }

    /// Each new connection waits this long before it is passed on.
    pub fn delay_connections(&self, delay: Duration) {
        self.delay.send_replace(delay);
    }

    /// While this is set, every connection's answers wait.
    pub fn hold_answers(&self, is_holding: bool) {
        self.is_holding.send_replace(is_holding);
    }
}

async fn relay(
    mut client: TcpStream,
    target: u16,
    mut silence: watch::Receiver<()>,
    mut is_holding: watch::Receiver<bool>,
) -> std::io::Result<u64> {
    let mut server = TcpStream::connect(("127.0.0.1", target)).await?;
    let ((mut requests, mut to_client), (mut answers, mut to_server)) =
        (client.split(), server.split());
    let passing_answers = async {
        let mut bytes = Vec::with_capacity(1 << 16);
        while answers.read_buf(&mut bytes).await? > 0 {
            _ = is_holding.wait_for(|is_holding| !is_holding).await;
            to_client.write_all(&bytes).await?;
            bytes.clear();
        }
        Ok(0)
    };
    let answering = async {
        tokio::select! {
            biased;
            _ = silence.changed() => std::future::pending().await,
            ended = passing_answers => ended,
        }
    };
    tokio::select! {
        ended = copy(&mut requests, &mut to_server) => ended,
        ended = answering => ended,
    }
}
