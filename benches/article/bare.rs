//! Ten at a time: claim, send and wait for the broker, confirm, acknowledge.

use std::sync::Arc;

use camel_runtime::prelude::{BoxError, tokio};
use fe2o3_amqp::link::receiver::CreditMode;
use fe2o3_amqp::types::messaging::{Header, Message, Source, Target};
use fe2o3_amqp::types::primitives::Symbol;
use fe2o3_amqp::{Connection, Receiver, Sender, Session};
use redis::io::tcp::TcpSettings;
use redis::{IntoConnectionInfo, Script};
use tokio::net::TcpStream;
use tokio::sync::{Mutex, Semaphore};

const THREADS: u32 = 10;

const CLAIM: &str = "local held = redis.call('GET', KEYS[1])
    if held and held ~= ARGV[1] then return held end
    redis.call('SET', KEYS[1], ARGV[1], 'PX', 30000)";
const CONFIRM: &str = "if redis.call('GET', KEYS[1]) ~= 'done' then redis.call('SET', KEYS[1], 'done', 'PX', 604800000) end";

async fn open(
    url: &str,
    id: &str,
) -> Result<fe2o3_amqp::connection::ConnectionHandle<()>, BoxError> {
    let socket = TcpStream::connect(url.trim_start_matches("amqp://")).await?;
    socket.set_nodelay(true)?;
    Ok(Connection::builder()
        .container_id(id)
        .hostname("localhost")
        .open_with_stream(socket)
        .await?)
}

pub async fn receive(amqp_url: String, redis_url: String, count: usize) -> Result<(), BoxError> {
    let (mut inbound, mut outbound) = (open(&amqp_url, "in").await?, open(&amqp_url, "out").await?);
    let (mut reading, mut writing) =
        (Session::begin(&mut inbound).await?, Session::begin(&mut outbound).await?);
    let queue = || vec![Symbol::from("queue")];
    let source = Source::builder().address("in").capabilities(queue()).build();
    let target = Target::builder().address("out").capabilities(queue()).build();
    let mut receiver = Receiver::builder()
        .name("in")
        .source(source)
        .credit_mode(CreditMode::Auto(100))
        .attach(&mut reading)
        .await?;
    let sender = Arc::new(Mutex::new(
        Sender::builder().name("out").target(target).attach(&mut writing).await?,
    ));
    let info = redis_url
        .into_connection_info()?
        .set_tcp_settings(TcpSettings::default().set_nodelay(true));
    let keys = redis::Client::open(info)?.get_multiplexed_async_connection().await?;
    let scripts = Arc::new((Script::new(CLAIM), Script::new(CONFIRM)));

    let threads = Arc::new(Semaphore::new(THREADS as usize));
    for number in 0..count {
        let (tag, message) = receiver.recv::<String>().await?.into_parts();
        let thread = Arc::clone(&threads).acquire_owned().await?;
        let (mut keys, scripts, sender, disposer) =
            (keys.clone(), Arc::clone(&scripts), Arc::clone(&sender), receiver.disposer());
        tokio::spawn(async move {
            let key = format!("bare:{}", message.body);
            let held: Option<String> =
                scripts.0.key(&key).arg(number).invoke_async(&mut keys).await?;
            if held.is_none() {
                let header = Header { durable: true, ..Header::default() };
                let copy = Message::builder()
                    .header(header)
                    .properties(message.properties)
                    .value(message.body)
                    .build();
                let confirmation = sender.lock().await.send_batchable(copy).await?;
                confirmation.await?;
                scripts.1.key(&key).invoke_async::<()>(&mut keys).await?;
            }
            disposer.accept(tag).await?;
            drop(thread);
            Ok::<(), BoxError>(())
        });
    }
    let _all = threads.acquire_many(THREADS).await?;
    receiver.close().await?;
    Ok(inbound.close().await?)
}
