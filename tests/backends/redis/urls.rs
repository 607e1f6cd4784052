//! URLs as hosts hand them out.

use camel_runtime::prelude::*;
use support::or_skip;
use support::servers::Redis;

use crate::connecting::refusal;
use crate::keys;

#[tokio::test]
async fn the_schemes_and_options_of_hosts_and_of_other_clients_work() {
    let redis = or_skip!(Redis::with("requirepass p@ss\nuser app on >other ~camel:* +@all"));
    let host = format!("127.0.0.1:{}", redis.port);
    let urls = [
        format!("valkey://default:p%40ss@{host}/3"),
        format!("REDIS://:p%40ss@{host}/3\r\n"),
        format!("redis://:p%40ss@{host}/3?family=0"),
        format!("redis://:p%40ss@{host}?db=3&protocol=3&decode_responses=True"),
        format!("redis://{host}/3?password=p%40ss"),
        format!("redis://{host}/?username=app&password=other&db=3"),
    ];
    let in_database_3 = keys(&format!("redis://:p%40ss@{host}/3")).await;
    for url in urls {
        keys(&url).await.add(&url).await.unwrap();
        assert!(in_database_3.contains(&url).await.unwrap());
    }
}

#[tokio::test]
async fn an_option_that_cannot_work_is_named_and_no_secret_is() {
    for (rest, named) in [
        ("?ssl_cert_reqs=none", "`ssl_cert_reqs`"),
        ("?ssl_keyfile=hunter2", "`ssl_keyfile`"),
        ("?ssl=false", "`ssl`"),
        ("?db=hunter2", "database"),
        ("/1?db=2", "`db`"),
        ("?password=a&hunter2=b", "after `password`"),
        ("?password=a@hunter2", "`%40`"),
        ("/#insecure", "`#`"),
    ] {
        let refusal = refusal(&format!("rediss://:hunter2@127.0.0.1:1{rest}")).await;
        assert!(refusal.contains(named), "{rest}: {refusal}");
    }
}
