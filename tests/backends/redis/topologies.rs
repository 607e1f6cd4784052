use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{KeyState, LeaseOwner, Leases};
use support::servers::{Redis, eventually, free_port};
use support::{Logs, or_skip};

use crate::{assert_both_keep_their_contracts, keys, payloads};

const HOUR: Duration = Duration::from_hours(1);

async fn until_replicated(replica: &Redis, key: &str) {
    eventually("the replica had the key", async || {
        replica.try_ask(&format!("EXISTS {key}")).unwrap_or(false)
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn with_sentinels_it_follows_the_master_when_that_is_demoted_and_when_it_dies() {
    let first = or_skip!(Redis::start());
    let mut second = or_skip!(Redis::with(&format!("replicaof 127.0.0.1 {}", first.port)));
    first.ask::<()>("SET marker 1");
    until_replicated(&second, "marker").await;
    let sentinel = or_skip!(Redis::sentinel(&first, ""));
    let url =
        format!("redis+sentinel://127.0.0.1:{},127.0.0.1:{}/main", free_port(), sentinel.port);
    assert_both_keep_their_contracts(&url).await;
    let keys = keys(&url).await;
    keys.add("before").await.unwrap();
    until_replicated(&second, "camel:shop:key:before").await;

    eventually("a failover began", async || {
        sentinel.try_ask::<()>("SENTINEL FAILOVER main").is_ok()
    })
    .await;
    eventually("the first was demoted", async || {
        // A sentinel closes the connections of a server that it demotes.
        let info = first.try_ask::<String>("INFO replication");
        info.is_ok_and(|info| info.contains("master_link_status:up"))
    })
    .await;
    eventually("it wrote again", async || keys.confirm("between").await.is_ok()).await;
    assert!(second.ask::<bool>("EXISTS camel:shop:key:between"));
    until_replicated(&first, "camel:shop:key:between").await;

    second.kill();
    eventually("it wrote again", async || {
        keys.claim("after", LeaseOwner::unique(), HOUR).await.is_ok()
    })
    .await;
    assert_eq!(keys.inspect("before").await.unwrap(), KeyState::Done);
}

#[tokio::test]
async fn sentinels_may_have_a_password_of_their_own() {
    let master = or_skip!(Redis::with("requirepass data"));
    let sentinel =
        or_skip!(Redis::sentinel(&master, "sentinel auth-pass main data\nrequirepass watch"));
    let url = format!("redis+sentinel://:data@127.0.0.1:{}/main/2", sentinel.port);
    let builder = || RedisIdempotentRepository::builder(&url, "shop");
    assert!(builder().connect().await.is_err());
    assert!(
        builder()
            .sentinel_credentials("", "watch")
            .connect()
            .await
            .unwrap()
            .add("a")
            .await
            .unwrap()
    );
}

#[tokio::test]
async fn the_sentinel_that_answered_is_asked_first_the_next_time() {
    let master = or_skip!(Redis::start());
    let sentinel = or_skip!(Redis::sentinel(&master, ""));
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!(
        "redis+sentinel://{},127.0.0.1:{}/main",
        silent.local_addr().unwrap(),
        sentinel.port
    );
    let builder = RedisIdempotentRepository::builder(&url, "shop").timeout(Duration::from_secs(2));
    let keys = builder.connect().await.unwrap();
    master.ask::<()>("CLIENT KILL TYPE normal");
    keys.confirm("a").await.unwrap();
    silent.set_nonblocking(true).unwrap();
    assert_eq!(silent.incoming().map_while(Result::ok).count(), 1);
}

#[tokio::test]
async fn a_server_that_has_become_a_replica_is_left_for_whatever_its_address_then_leads_to() {
    let redis = or_skip!(Redis::start());
    let keys = keys(&redis.url()).await;
    redis.ask::<()>(&format!("REPLICAOF 127.0.0.1 {}", free_port()));
    let before: String = redis.ask("CLIENT LIST");
    assert!(matches!(keys.confirm("a").await, Err(CamelError::Repository(_))));
    let ours = before.split(' ').next().unwrap().to_owned() + " ";
    eventually("its connection closed", async || {
        !redis.ask::<String>("CLIENT LIST").contains(&ours)
    })
    .await;
    redis.ask::<()>("REPLICAOF NO ONE");
    keys.confirm("a").await.unwrap();
}

fn node(settings: &str) -> Option<(Redis, u16)> {
    let bus = free_port();
    Some((
        Redis::with(&format!(
            "cluster-enabled yes\ncluster-port {bus}\ncluster-node-timeout 2000\n{settings}"
        ))?,
        bus,
    ))
}

/// Three masters, and a node with no slots.
pub async fn cluster(settings: &str) -> Option<(Vec<Redis>, String)> {
    let nodes = [node(settings)?, node(settings)?, node(settings)?, node(settings)?];
    for ((node, _), slots) in nodes.iter().zip(["0 5000", "5001 10000", "10001 16383"]) {
        node.ask::<()>(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
    }
    for (node, _) in &nodes {
        for (other, bus) in &nodes {
            node.ask::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", other.port));
        }
    }
    let is_ready =
        |(node, _): &(Redis, u16)| node.ask::<String>("CLUSTER INFO").contains("cluster_state:ok");
    eventually("the cluster formed", async || nodes.iter().all(is_ready)).await;
    let url =
        format!("redis+cluster://127.0.0.1:{},127.0.0.1:{}", nodes[0].0.port, nodes[1].0.port);
    Some((nodes.into_iter().map(|(node, _)| node).collect(), url))
}

#[tokio::test]
async fn on_a_cluster_both_keep_their_contracts_and_every_master_is_cleared_and_checked() {
    let (nodes, url) = or_skip!(cluster("").await);
    assert_both_keep_their_contracts(&url).await;
    let keys = keys(&url).await;
    for key in 0..50 {
        keys.add(&key.to_string()).await.unwrap();
    }
    assert!(nodes[..3].iter().all(|node| node.ask::<u32>("DBSIZE") > 0));
    keys.clear().await.unwrap();
    assert!(nodes.iter().all(|node| node.ask::<u32>("DBSIZE") == 0));

    let logs = Logs::capture();
    nodes[2].ask::<()>("CONFIG SET maxmemory-policy allkeys-lru");
    keys.lifecycle().unwrap().start().await.unwrap();
    assert_eq!(logs.lines_with("allkeys-lru").len(), 1);
}

#[tokio::test]
async fn on_a_cluster_it_follows_a_slot_that_is_moving_and_a_master_that_dies() {
    let (mut nodes, url) = or_skip!(cluster("").await);
    let (payloads, key) = (payloads(&url).await, "camel:shop:stack:a");
    let slot: usize = nodes[0].ask(&format!("CLUSTER KEYSLOT {key}"));
    let (from, to) = (
        (slot.saturating_sub(1) / 5000).min(2),
        (slot.saturating_sub(1) / 5000).min(2).checked_sub(1).unwrap_or(1),
    );
    let [from_id, to_id] = [from, to].map(|node| nodes[node].ask::<String>("CLUSTER MYID"));
    payloads.push("a", Message::new(1)).await.unwrap();

    nodes[to].ask::<()>(&format!("CLUSTER SETSLOT {slot} IMPORTING {from_id}"));
    nodes[from].ask::<()>(&format!("CLUSTER SETSLOT {slot} MIGRATING {to_id}"));
    nodes[from].ask::<()>(&format!("MIGRATE 127.0.0.1 {} {key} 0 5000", nodes[to].port));
    payloads.push("a", Message::new(2)).await.unwrap();
    for node in [to, from] {
        nodes[node].ask::<()>(&format!("CLUSTER SETSLOT {slot} NODE {to_id}"));
    }
    payloads.push("a", Message::new(3)).await.unwrap();

    nodes[3].ask::<()>(&format!("CLUSTER REPLICATE {to_id}"));
    eventually("the replica had the stack", async || {
        nodes[3].try_ask::<u32>("DBSIZE").is_ok_and(|keys| keys == 1)
    })
    .await;
    nodes[to].kill();
    eventually("the replica took over", async || {
        matches!(payloads.get("{camel:shop:stack:a}").await, Err(CamelError::RouteError(_)))
    })
    .await;
    for number in [3, 2, 1] {
        assert_eq!(payloads.pop("a").await.unwrap(), Message::new(number));
    }
}

/// Moves the stack `a` to the node with no slots, and leaves its slot moving.
pub async fn assert_follows_a_stack_to_a_new_node(nodes: &[Redis], url: &str) {
    let (payloads, key) = (payloads(url).await, "camel:shop:stack:a");
    payloads.push("a", Message::new(1)).await.unwrap();
    let slot: usize = nodes[0].ask(&format!("CLUSTER KEYSLOT {key}"));
    let (from, to) = (&nodes[(slot.saturating_sub(1) / 5000).min(2)], &nodes[3]);
    let [from_id, to_id] = [from, to].map(|node| node.ask::<String>("CLUSTER MYID"));
    for (node, change) in
        [(to, format!("IMPORTING {from_id}")), (from, format!("MIGRATING {to_id}"))]
    {
        eventually("the nodes knew each other", async || {
            node.try_ask::<()>(&format!("CLUSTER SETSLOT {slot} {change}")).is_ok()
        })
        .await;
    }
    from.ask::<()>(&format!("MIGRATE 127.0.0.1 {} {key} 0 5000", to.port));
    assert_eq!(payloads.pop("a").await.unwrap(), Message::new(1));
}

#[tokio::test]
async fn on_a_cluster_it_follows_the_first_slot_of_a_new_node() {
    let (nodes, url) = or_skip!(cluster("").await);
    assert_follows_a_stack_to_a_new_node(&nodes, &url).await;
}

#[tokio::test]
async fn on_a_cluster_nodes_that_name_no_host_are_at_the_host_of_the_url() {
    let (nodes, url) = or_skip!(cluster("cluster-preferred-endpoint-type unknown-endpoint").await);
    let keys = keys(&url).await;
    for key in 0..50 {
        keys.add(&key.to_string()).await.unwrap();
    }
    keys.clear().await.unwrap();
    assert!(nodes.iter().all(|node| node.ask::<u32>("DBSIZE") == 0));
    assert_follows_a_stack_to_a_new_node(&nodes, &url).await;
}

#[tokio::test]
async fn a_server_that_stays_read_only_gets_one_new_connection_a_second() {
    let redis = or_skip!(Redis::start());
    let keys = keys(&redis.url()).await;
    redis.ask::<()>(&format!("REPLICAOF 127.0.0.1 {}", free_port()));
    // The server numbers its connections, and each `ask` makes one.
    let before: u64 = redis.ask("CLIENT ID");
    let began = std::time::Instant::now();
    for _ in 0..200 {
        let error = keys.confirm("a").await.unwrap_err();
        assert!(error.to_string().contains("read only"), "{error}");
    }
    let made = redis.ask::<u64>("CLIENT ID") - before - 1;
    assert!((1..=began.elapsed().as_secs() + 1).contains(&made), "{made}");
    redis.ask::<()>("REPLICAOF NO ONE");
    keys.confirm("a").await.unwrap();
}

#[tokio::test]
async fn a_plain_url_of_a_cluster_node_is_named_at_connect() {
    let (nodes, _) = or_skip!(cluster("").await);
    let (without_slots, _) = or_skip!(node(""));
    nodes[1].ask::<()>("ACL SETUSER default -info");
    for node in nodes.iter().chain([&without_slots]) {
        let refusal = crate::connecting::refusal(&node.url()).await;
        assert!(refusal.contains("`redis+cluster://`"), "{refusal}");
    }
}

#[tokio::test]
async fn a_plain_url_of_a_node_that_has_every_slot_works_with_a_warning() {
    let (only, _) = or_skip!(node(""));
    only.ask::<()>("CLUSTER ADDSLOTSRANGE 0 16383");
    let is_ready = || only.ask::<String>("CLUSTER INFO").contains("cluster_state:ok");
    eventually("the cluster formed", async || is_ready()).await;
    let logs = Logs::capture();
    assert!(keys(&only.url()).await.add("a").await.unwrap());
    assert_eq!(logs.lines_with("`redis+cluster://`").len(), 1);
}
