use tokio::io::copy;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

/// Passes connections on to a port, until it is told to swallow the answers.
pub struct Proxy {
    pub port: u16,
    silences: watch::Sender<()>,
}

impl Proxy {
    pub async fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy =
            Self { port: listener.local_addr().unwrap().port(), silences: watch::Sender::new(()) };
        let silences = proxy.silences.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, target, silences.subscribe()));
            }
        });
        proxy
    }

    /// The connections that are open stay open, and answer nothing more. New ones work.
    pub fn go_silent(&self) {
        self.silences.send_replace(());
    }
}

async fn relay(
    mut client: TcpStream,
    target: u16,
    mut silence: watch::Receiver<()>,
) -> std::io::Result<u64> {
    let mut server = TcpStream::connect(("127.0.0.1", target)).await?;
    let ((mut requests, mut to_client), (mut answers, mut to_server)) =
        (client.split(), server.split());
    let answering = async {
        tokio::select! {
            biased;
            _ = silence.changed() => std::future::pending().await,
            ended = copy(&mut answers, &mut to_client) => ended,
        }
    };
    tokio::select! {
        ended = copy(&mut requests, &mut to_server) => ended,
        ended = answering => ended,
    }
}
