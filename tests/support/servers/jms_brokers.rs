//! The brokers on which `jms:` is tested with users and rights.
//!
//! A user is named after its one queue or topic, and its password is `secret`. Each broker knows the
//! commands `exists` and `delete`; `grant`, `revoke` and `rotate`, for the user of a queue; and
//! `topic`, which makes a topic and its user.

use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use camel_runtime::Tls;
use camel_runtime::prelude::*;

use super::broker::{Broker, Kind, Launch, Reading};
use super::{Artemis, ArtemisKind, Certificates, RabbitmqKind, skip};

macro_rules! kind {
    ($(#[$doc:meta])* $kind:ident, $launch:expr) => {
        $(#[$doc])*
        pub struct $kind;

        impl Kind for $kind {
            const NAME: &str = "jms";
            const URL_SCHEME: &str = "amqp";
            type Endpoint = endpoint::Jms;

            fn shared() -> &'static OnceLock<Broker<Self>> {
                static SHARED: OnceLock<Broker<$kind>> = OnceLock::new();
                &SHARED
            }

            fn launch(folder: &Path, port: u16, tls: Option<&Certificates>) -> Option<Launch> {
                assert!(tls.is_none(), "this broker has no TLS");
                let launch: fn(&Path, u16) -> Option<Launch> = $launch;
                launch(folder, port)
            }

            fn connect(context: &CamelContext, url: &str, tls: Option<Tls>, timeout: Duration) {
                ArtemisKind::connect(context, url, tls, timeout);
            }

            fn endpoint(name: &str, reading: Reading) -> Self::Endpoint {
                ArtemisKind::endpoint(name, reading)
            }
        }
    };
}

kind! {
    /// `java/jms/Guarded.java`. It also knows `provide`, and `unbind`, which deletes a queue and
    /// leaves its address.
    GuardedArtemisKind, artemis
}

kind! {
    /// `java/classic/Classic.java`. It also knows `provide` and `subscriptions`.
    ClassicKind, |folder, port| classic(folder, port, true)
}

kind! {
    /// The same with no scheduler, as by default.
    UnscheduledClassicKind, |folder, port| classic(folder, port, false)
}

kind! {
    /// RabbitMQ, for AMQP 1.0. Its user of a topic is there from the start, as `least.topic`, and the
    /// queue `full` refuses messages once it has a few.
    JmsRabbitmqKind, rabbitmq
}

#[allow(clippy::unnecessary_wraps, reason = "the others can be missing")]
fn artemis(folder: &Path, port: u16) -> Option<Launch> {
    let mut command = Artemis::java("Guarded");
    command.arg(folder).arg(port.to_string());
    Some(Launch { command, _helper: None })
}

fn classic(folder: &Path, port: u16, has_scheduler: bool) -> Option<Launch> {
    let jars = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/jars/classic");
    if !jars.join("Classic.class").exists() {
        return skip("the jars of ActiveMQ Classic are missing; `scripts/test jms` fetches them");
    }
    let mut command = Command::new("java");
    command.args(["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]);
    command.arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=off");
    command.args(["-cp", &format!("{0}:{0}/*", jars.display()), "Classic"]);
    command.current_dir(folder).arg(folder).args([port.to_string(), has_scheduler.to_string()]);
    Some(Launch { command, _helper: None })
}

fn rabbitmq(folder: &Path, port: u16) -> Option<Launch> {
    const PREPARATION: &str = r#"
        catch rabbit_auth_backend_internal:add_user(<<"least.topic">>, <<"secret">>, <<"test">>),
        ok = rabbit_auth_backend_internal:set_permissions(<<"least.topic">>, <<"/">>,
            <<"^jms\\.">>, <<"^jms\\.|^amq\\.topic$">>, <<"^jms\\.|^amq\\.topic$">>, <<"test">>),
        ok = rabbit_policy:set(<<"/">>, <<"full">>, <<"^full$">>,
            [{<<"max-length">>, 2}, {<<"overflow">>, <<"reject-publish">>}], 0, <<"queues">>, <<"test">>),
    "#;
    let launch = RabbitmqKind::launch(folder, port, None)?;
    let script = folder.join("commands.erl");
    let commands = std::fs::read_to_string(&script).unwrap();
    std::fs::write(script, format!("{PREPARATION}\n{commands}")).unwrap();
    Some(launch)
}
