//! An HTTP client that sends exactly what it is given.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

impl Answer {
    /// Reads until the server closes.
    pub async fn read(socket: &mut TcpStream) -> io::Result<Self> {
        let mut bytes = Vec::new();
        socket.read_to_end(&mut bytes).await?;
        let text = String::from_utf8_lossy(&bytes);
        let (head, body) = text.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(Self {
            status: head[9..12].parse().unwrap(),
            head: head.to_lowercase(),
            body: body.to_owned(),
        })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }
}

pub async fn begin_request(port: u16, bytes: &[u8]) -> io::Result<TcpStream> {
    let mut socket = TcpStream::connect(("127.0.0.1", port)).await?;
    socket.write_all(bytes).await.map(|()| socket)
}

/// `line` is a method and a path.
pub fn request(
    port: u16,
    line: &str,
    headers: &[&str],
    body: &[u8],
) -> impl Future<Output = io::Result<Answer>> + use<> {
    let (line, length) = (format!("{line} HTTP/1.1"), format!("Content-Length: {}", body.len()));
    let head = [&[&line, "Host: test", "Connection: close", &length], headers, &["", ""]]
        .concat()
        .join("\r\n");
    let bytes = [head.as_bytes(), body].concat();
    async move { Answer::read(&mut begin_request(port, &bytes).await?).await }
}
