//! URLs as hosts hand them out.

use camel_runtime::prelude::*;
use support::or_skip;
use support::servers::{Certificates, Postgres};

pub async fn refusal(builder: camel_runtime::PostgresBuilder) -> String {
    let error = builder.connect().await.unwrap_err();
    let text = format!("{error} {error:?}");
    assert!(!text.contains("hunter2"), "{text}");
    text
}

#[tokio::test]
async fn the_options_of_hosts_and_of_other_clients_work() {
    let url = or_skip!(Postgres::database().await);
    let (port, name) = url.rsplit(':').next().unwrap().split_once('/').unwrap();
    for url in [
        format!("{url}\n"),
        format!(" {url}?application_name=shop\r\n"),
        format!("{url}?pgbouncer=true&connection_limit=1&pool_timeout=0&schema=public"),
        format!("{url}?target_session_attrs=primary&gssencmode=disable&client_encoding=UTF8"),
        format!("{url}?sslmode=allow&keepalives_count=3&supa=base-pooler.x&"),
        url.replace("postgres://", "PostgreSQL://"),
        url.replace("postgres://", "postgresql+psycopg2://"),
        format!("jdbc:postgresql://127.0.0.1:{port}/{name}?user=camel&ssl=false"),
        format!(
            "host=127.0.0.1 port = {port} user=camel dbname='{name}' target_session_attrs=primary\n"
        ),
        format!(
            r"host=127.0.0.1 port={port} user=camel dbname={name} application_name='it\'s sslmode=x' password=a\ "
        ),
    ] {
        let store =
            PostgresStore::connect(&url).await.unwrap_or_else(|error| panic!("{url}: {error}"));
        store.idempotent_repository("shop").unwrap().add(&url).await.unwrap();
    }
    assert_eq!(Postgres::count(&url, "camel_keys").await, 10);
}

#[tokio::test]
async fn an_option_that_cannot_work_is_named_and_no_secret_is() {
    for (options, named) in [
        ("sslpassword=hunter2", "`sslpassword`"),
        ("sslcrl=hunter2", "`sslcrl`"),
        ("colour=hunter2", "`colour`"),
        ("sslmode=hunter2", "`sslmode`"),
        ("connect_timeout=hunter2", "`connect_timeout`"),
        ("gssencmode=require", "`gssencmode`"),
        ("target_session_attrs=standby", "`target_session_attrs`"),
        ("schema=hunter2", "search_path"),
        ("sslrootcert=/absent/hunter2", "`sslrootcert`"),
        ("sslrootcert=/dev/zero", "`sslrootcert`"),
        ("sslrootcert=system&sslmode=disable", "sslmode=disable"),
        ("sslcert=/dev/null", "`sslkey`"),
        ("password=a&hunter2=b", "after `password`"),
    ] {
        let url = format!("postgres://app:hunter2@127.0.0.1:1/shop?{options}");
        let pairs = format!("host=127.0.0.1 port=1 {}", options.replace('&', " "));
        for url in [url, pairs] {
            let refusal = refusal(PostgresStore::builder(&url)).await;
            assert!(refusal.contains(named), "{url}: {refusal}");
        }
    }
    for url in ["", "mysql://app:hunter2@127.0.0.1:1/a?b=c", "password='hunter2", "app:hunter2=a"] {
        let refusal = refusal(PostgresStore::builder(url)).await;
        assert!(refusal.contains("expected a URL"), "{url}: {refusal}");
    }
}

#[tokio::test]
async fn certificates_come_from_files_and_only_verify_ca_leaves_the_name_unchecked() {
    let certificates = or_skip!(Certificates::make());
    let server = or_skip!(Postgres::secure(&certificates).await);
    let [ca, leaf, key] = ["ca.pem", "leaf.pem", "leaf.key"].map(|name| certificates.path(name));
    let stranger = or_skip!(Certificates::make());
    let other_ca = stranger.path("ca.pem");
    // This user is let in only over TLS, with a certificate.
    let at = |host: &str, options: &str| {
        PostgresStore::builder(&format!(
            "postgres://app:p%40ss%2Fword@{host}:{}/postgres?hostaddr=127.0.0.1&sslcert={leaf}&sslkey={key}&{options}",
            server.port
        ))
    };
    for (host, options) in [
        ("127.0.0.1", format!("sslmode=verify-full&sslrootcert={ca}")),
        ("127.0.0.1", format!("sslrootcert={ca}")),
        ("localhost", format!("sslmode=verify-ca&sslrootcert={ca}")),
    ] {
        at(host, &options).connect().await.unwrap();
    }
    at("localhost", "sslmode=verify-ca").tls(certificates.tls()).connect().await.unwrap();
    for (builder, reason) in [
        (at("localhost", &format!("sslmode=verify-full&sslrootcert={ca}")), "not valid for name"),
        (at("localhost", &format!("sslmode=require&sslrootcert={ca}")), "not valid for name"),
        (at("localhost", "sslmode=require").tls(certificates.tls()), "not valid for name"),
        (at("localhost", &format!("sslmode=verify-ca&sslrootcert={other_ca}")), "invalid peer"),
        (at("127.0.0.1", "sslmode=verify-ca"), "UnknownIssuer"),
        (at("127.0.0.1", "sslrootcert=system"), "UnknownIssuer"),
    ] {
        let refusal = refusal(builder).await;
        assert!(refusal.contains(reason), "{refusal}");
    }
}

#[tokio::test]
async fn a_url_that_asks_for_tls_never_connects_without_it() {
    let url = or_skip!(Postgres::database().await);
    for options in [
        "sslmode=require",
        "sslmode=verify-ca",
        "sslmode=verify-full",
        "sslrootcert=system",
        "ssl=true",
        "sslaccept=strict",
        "sslmode=require&ssl=false",
        "sslmode=disable&sslmode=require",
        "ssl%6dode=requir%65",
    ] {
        let refusal = refusal(PostgresStore::builder(&format!("{url}?{options}"))).await;
        assert!(refusal.contains("server does not support TLS"), "{options}: {refusal}");
    }
}
