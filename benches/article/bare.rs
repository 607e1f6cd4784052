//! Take up to 500 messages, claim their keys in one call, send what is new, wait for the broker,
//! confirm the keys in one call, and acknowledge all.

use camel_runtime::prelude::{BoxError, tokio};
use fe2o3_amqp::link::receiver::CreditMode;
use fe2o3_amqp::types::messaging::{Header, Message, Source, Target};
use fe2o3_amqp::types::primitives::Symbol;
use fe2o3_amqp::{Connection, Delivery, Receiver, Sender, Session};
use futures_util::FutureExt;
use redis::io::tcp::TcpSettings;
use redis::{IntoConnectionInfo, Script};
use tokio::net::TcpStream;
use tokio::task::unconstrained;

use crate::WINDOW;

/// A key that is refused is done, or is earlier in the same batch: no other process claims keys here.
const CLAIM: &str = "local new = {}
    for number = 1, #KEYS do
      if redis.call('SET', KEYS[number], 'leased', 'NX', 'PX', 30000) then new[#new + 1] = number - 1 end
    end
    return new";
const CONFIRM: &str =
    "for number = 1, #KEYS do redis.call('SET', KEYS[number], 'done', 'PX', 604800000) end";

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
        .credit_mode(CreditMode::Auto((WINDOW * 2).try_into()?))
        .attach(&mut reading)
        .await?;
    let mut sender = Sender::builder().name("out").target(target).attach(&mut writing).await?;
    let info = redis_url
        .into_connection_info()?
        .set_tcp_settings(TcpSettings::default().set_nodelay(true));
    let store = &mut redis::Client::open(info)?.get_multiplexed_async_connection().await?;
    let [claim, confirm] = [CLAIM, CONFIRM].map(Script::new);

    let mut left = count;
    while left > 0 {
        let mut batch = vec![receiver.recv::<String>().await?];
        while batch.len() < WINDOW
            && let Some(delivery) = unconstrained(receiver.recv::<String>()).now_or_never()
        {
            batch.push(delivery?);
        }
        let keys: Vec<&String> = batch.iter().map(Delivery::body).collect();
        let new: Vec<usize> = claim.key(&keys).invoke_async(store).await?;
        let mut confirmations = Vec::new();
        for message in new.iter().map(|place| batch[*place].message()) {
            let copy = Message::builder()
                .header(Header { durable: true, ..Header::default() })
                .properties(message.properties.clone())
                .value(message.body.clone())
                .build();
            confirmations.push(sender.send_batchable(copy).await?);
        }
        for confirmation in confirmations {
            confirmation.await?.accepted_or("the broker did not take a message")?;
        }
        let new: Vec<&String> = new.into_iter().map(|place| keys[place]).collect();
        confirm.key(new).invoke_async::<()>(store).await?;
        receiver.accept_all(&batch).await?;
        left -= batch.len();
    }
    receiver.close().await?;
    Ok(inbound.close().await?)
}
