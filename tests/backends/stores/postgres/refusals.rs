//! Calls that `PostgreSQL` did not commit are retried. Calls that it may have committed are not.

use camel_runtime::prelude::*;
use support::servers::{Postgres, Proxy, eventually};
use support::{Logs, or_skip};

use super::impatient;
use crate::claim_checks::{ALL, ClaimChecks, KEY};

fn claim_checks(
    store: &PostgresStore,
) -> impl Future<Output = ClaimChecks<impl ClaimCheckRepository + use<>>> + use<> {
    ClaimChecks::on(
        std::sync::Arc::into_inner(store.claim_check_repository("shop").unwrap()).unwrap(),
    )
}

#[tokio::test]
async fn a_call_whose_connection_is_refused_is_retried() {
    let mut server = or_skip!(Postgres::start());
    let _quiet = Logs::capture();
    let checks = claim_checks(&PostgresStore::connect(&server.url()).await.unwrap()).await;
    server.kill();
    // This finds the old connection broken.
    checks.repository.get(KEY).await.unwrap_err();
    checks.assert_retried(&ALL).await;
    server.revive();
    eventually("it answered", async || checks.repository.get(KEY).await.is_ok()).await;
    checks.assert_untouched().await;
}

#[tokio::test]
async fn a_call_that_the_server_refuses_is_retried() {
    let url = or_skip!(Postgres::database().await);
    let _quiet = Logs::capture();
    let checks = claim_checks(&PostgresStore::connect(&url).await.unwrap()).await;
    let name = url.rsplit('/').next().unwrap();
    let admin = Postgres::client(&url).await;
    let disconnect = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND pid <> pg_backend_pid()";
    for setting in ["default_transaction_read_only = on", "role = pg_read_all_data"] {
        admin.batch_execute(&format!("ALTER DATABASE {name} SET {setting}")).await.unwrap();
        admin.batch_execute(disconnect).await.unwrap();
        eventually("it had reconnected", async || {
            let refusal = checks.repository.remove("absent").await.err();
            refusal.is_some_and(|error| {
                ["25006", "42501"].iter().any(|code| error.to_string().contains(code))
            })
        })
        .await;
        checks.assert_retried(&ALL).await;
        admin.batch_execute(&format!("ALTER DATABASE {name} RESET ALL")).await.unwrap();
    }
    admin.batch_execute(&format!("ALTER DATABASE {name} RESET role")).await.unwrap();
    checks.assert_untouched().await;
}

#[tokio::test]
async fn a_take_that_times_out_before_its_commit_is_retried() {
    let url = or_skip!(Postgres::database().await);
    let _quiet = Logs::capture();
    let checks = claim_checks(&impatient(&url).await).await;
    let admin = Postgres::client(&url).await;
    admin.batch_execute("BEGIN; LOCK camel_payloads, camel_stacks").await.unwrap();
    checks.assert_retried(&["GetAndRemove", "Pop"]).await;
    admin.batch_execute("COMMIT").await.unwrap();
    eventually("the takes had ended", async || {
        let busy = "pg_stat_activity WHERE datname = current_database() AND query LIKE '%DELETE%'
            AND pid <> pg_backend_pid()";
        Postgres::count(&url, busy).await == 0
    })
    .await;
    checks.assert_untouched().await;
}

#[tokio::test]
async fn a_push_or_a_commit_that_gets_no_answer_is_not_retried() {
    let server = or_skip!(Postgres::start());
    let _quiet = Logs::capture();
    let proxy = Proxy::to(server.port).await;
    let store = impatient(&format!("postgres://camel@127.0.0.1:{}/postgres", proxy.port)).await;
    let checks = claim_checks(&store).await;
    proxy.go_silent();
    checks.assert_in_doubt("Push").await;

    let slow_commit = "
        CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(5); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER slow AFTER DELETE ON camel_payloads INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION slow()";
    Postgres::column(&server.url(), slow_commit).await;
    checks.assert_in_doubt("GetAndRemove").await;
}

#[tokio::test]
async fn a_push_whose_server_dies_and_then_refuses_connections_is_not_retried() {
    let mut server = or_skip!(Postgres::start());
    let _quiet = Logs::capture();
    let url = server.url();
    let checks = claim_checks(&PostgresStore::connect(&url).await.unwrap()).await;
    let admin = Postgres::client(&url).await;
    admin.batch_execute("BEGIN; LOCK camel_stacks").await.unwrap();
    let dying = async {
        let waiting = "pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE '%INSERT%'";
        eventually("the push was sent", async || Postgres::count(&url, waiting).await == 1).await;
        server.kill();
    };
    tokio::join!(checks.assert_in_doubt("Push"), dying);
}
