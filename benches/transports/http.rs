//! Requests of 1 KiB on connections that stay open, from a client that does as little as it can.

use std::hint::black_box;
use std::net::SocketAddr;
use std::time::Instant;

use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use axum::serve::ListenerExt;
use camel_runtime::prelude::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

const CONNECTIONS: u32 = 32;
const REQUESTS_EACH: u32 = 3_000;

async fn client(address: SocketAddr) -> Result<(), BoxError> {
    let head = "POST /hooks/github HTTP/1.1\r\nHost: bench\r\nUser-Agent: bench\r\nContent-Type: application/json\r\nX-Event: push";
    let request = format!("{head}\r\nContent-Length: 1024\r\n\r\n{}", "x".repeat(1024));
    let (mut socket, mut answer) = (TcpStream::connect(address).await?, Vec::with_capacity(1024));
    socket.set_nodelay(true)?;
    for _ in 0..REQUESTS_EACH {
        socket.write_all(request.as_bytes()).await?;
        answer.clear();
        while !answer.ends_with(b"\r\n\r\n") && socket.read_buf(&mut answer).await? > 0 {}
        if !answer.starts_with(b"HTTP/1.1 204") {
            return Err("a side gave the wrong answer".into());
        }
    }
    Ok(())
}

async fn round(address: SocketAddr) -> Result<f64, BoxError> {
    let began = Instant::now();
    let clients: tokio::task::JoinSet<_> = (0..CONNECTIONS).map(|_| client(address)).collect();
    clients.join_all().await.into_iter().collect::<Result<(), _>>()?;
    Ok(f64::from(CONNECTIONS * REQUESTS_EACH) / began.elapsed().as_secs_f64())
}

async fn handler(
    Path(name): Path<String>,
    headers: HeaderMap,
    body: axum::body::Bytes,
) -> StatusCode {
    black_box((name, headers, body));
    StatusCode::NO_CONTENT
}

pub async fn compare() -> Result<(), BoxError> {
    let (context, server) = (CamelContext::new(), HttpServer::bind("127.0.0.1:0"));
    context.register_connection("http", server.clone())?;
    context.add_route(route! { from("http:/hooks/{name}").threads(32).process(|exchange| { black_box(exchange); Ok(()) }) })?;
    context.start().await?;

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let (ours, theirs) =
        (server.local_addr().ok_or("it is not listening")?, listener.local_addr()?);
    let application = axum::Router::new().route("/hooks/{name}", axum::routing::post(handler));
    tokio::spawn(
        axum::serve(listener.tap_io(|socket| drop(socket.set_nodelay(true))), application)
            .into_future(),
    );
    crate::rounds::compare("http", async || round(ours).await, async || round(theirs).await).await
}
