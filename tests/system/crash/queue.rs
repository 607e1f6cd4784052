//! The idempotent receiver on each broker, with its keys in Redis.

use support::crash::{Fault, System};
use support::servers::{ArtemisKind, Broker, KafkaKind, Kind, RabbitmqKind, Redis};
use support::{or_skip, worker};

async fn loses_nothing<K: Kind>(faults: &[Fault]) {
    let (broker, mut redis) = (or_skip!(Broker::<K>::start()), or_skip!(Redis::durable()));
    let store = redis.url();
    let mut restart_store = || {
        redis.kill();
        redis.revive();
        while redis.try_ask::<usize>("DBSIZE").is_err_and(|error| error.code() == Some("LOADING")) {
        }
    };
    let receiver = || worker!(K::NAME, broker.url(), store);
    let damage = System {
        broker: &broker,
        receiver: &receiver,
        consumers_each: 1,
        restart_store: &mut restart_store,
    }
    .run(faults)
    .await;
    println!("{}, {} faults: {damage}", K::NAME, faults.len());

    let keys: Vec<String> =
        (0..damage.distinct).map(|id| format!("camel:crash:key:{id}")).collect();
    let states: Vec<Option<String>> = redis.ask(&format!("MGET {}", keys.join(" ")));
    let not_done = states.iter().filter(|state| state.as_deref() != Some("1:done")).count();
    assert_eq!((damage.lost, not_done, broker.ask("count", "dead")), (0, 0, 0));
    assert!(damage.repeated <= damage.in_flight);
}

macro_rules! on {
    ($($broker:ident: $kind:ty),+) => {$(
        mod $broker {
            use super::*;

            #[tokio::test]
            async fn sigterm_and_rescaling_under_load_lose_and_repeat_nothing() {
                loses_nothing::<$kind>(&[Fault::Terminate(0), Fault::Rescale, Fault::Terminate(1), Fault::Rescale]).await;
            }

            #[tokio::test]
            async fn kills_and_restarts_lose_nothing_and_repeat_only_what_was_in_flight() {
                loses_nothing::<$kind>(&Fault::of_every_kind()).await;
            }
        }
    )+};
}
on!(jms: ArtemisKind, kafka: KafkaKind, rabbitmq: RabbitmqKind);
