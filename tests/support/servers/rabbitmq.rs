use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use camel_runtime::Tls;
use camel_runtime::prelude::*;

use super::broker::{Broker, Kind, Launch, Reading};
use super::process::{Process, need};
use super::{Certificates, free_port};

/// A node that runs `rabbitmq.erl`. That file has its further commands.
pub type Rabbitmq = Broker<RabbitmqKind>;

pub struct RabbitmqKind;

impl Kind for RabbitmqKind {
    const NAME: &str = "rabbitmq";
    const URL_SCHEME: &str = "amqp";
    type Endpoint = endpoint::Rabbitmq;

    fn shared() -> &'static OnceLock<Rabbitmq> {
        static SHARED: OnceLock<Rabbitmq> = OnceLock::new();
        &SHARED
    }

    fn launch(folder: &Path, port: u16, certificates: Option<&Certificates>) -> Option<Launch> {
        need("rabbitmq-server", "rabbitmq")?;
        let names_port = free_port();
        let mut names = Process::command(folder, "KILL");
        names.args(["epmd", "-address", "127.0.0.1", "-port", &names_port.to_string()]);
        std::fs::write(folder.join("rabbitmq.conf"), configuration(port, certificates)).unwrap();
        std::fs::write(folder.join("commands.erl"), include_str!("rabbitmq.erl")).unwrap();
        let mut command = Command::new("rabbitmq-server");
        command.current_dir(folder).args(["-noshell", "-run", "file", "script", "commands.erl"]);
        command.args([
            "-kernel",
            "inet_dist_use_interface",
            "{127,0,0,1}",
            "+sbwt",
            "none",
            "+sbwtdcpu",
            "none",
            "+sbwtdio",
            "none",
        ]);
        command
            .env("HOME", folder)
            .env("ERL_EPMD_PORT", names_port.to_string())
            .env("ERL_EPMD_ADDRESS", "127.0.0.1");
        command.env("RABBITMQ_DIST_PORT", free_port().to_string());
        command.envs([("RABBITMQ_NODENAME", "test@localhost"), ("RABBITMQ_ALLOW_INPUT", "1")]);
        for (name, file) in [
            ("CONFIG_FILE", "rabbitmq.conf"),
            ("CONF_ENV_FILE", "none"),
            ("ENABLED_PLUGINS_FILE", "plugins"),
            ("MNESIA_BASE", "data"),
            ("LOG_BASE", "log"),
        ] {
            command.env(format!("RABBITMQ_{name}"), folder.join(file));
        }
        Some(Launch { command, _helper: Some(Process::listening(&mut names, names_port)) })
    }

    fn connect(context: &CamelContext, url: &str, tls: Option<Tls>, timeout: Duration) {
        let connection = RabbitmqConnection::new(url).unwrap().timeout(timeout);
        context
            .register_connection(
                Self::NAME,
                tls.into_iter().fold(connection, RabbitmqConnection::tls),
            )
            .unwrap();
    }

    fn endpoint(name: &str, reading: Reading) -> Self::Endpoint {
        endpoint::Rabbitmq::queue(name)
            .declare(endpoint::QueueType::Quorum)
            .ack(reading.ack)
            .prefetch(reading.prefetch)
            .redelivery_delay(reading.redelivery_delay)
    }
}

fn configuration(port: u16, certificates: Option<&Certificates>) -> String {
    let Some(certificates) = certificates else {
        return format!("listeners.tcp.default = 127.0.0.1:{port}\n");
    };
    let [roots, leaf, key] = ["ca.pem", "leaf.pem", "leaf.key"].map(|name| certificates.path(name));
    format!(
        "listeners.tcp = none\nlisteners.ssl.default = 127.0.0.1:{port}\ndefault_user = app\ndefault_pass = s3cr@t\n\
         ssl_options.cacertfile = {roots}\nssl_options.certfile = {leaf}\nssl_options.keyfile = {key}\n\
         ssl_options.verify = verify_peer\nssl_options.fail_if_no_peer_cert = true\n"
    )
}
