//! The servers and the subject, and what is done to them each minute.

use std::process::Command;
use std::time::Duration;

use support::Worker;
use support::servers::{Rabbitmq, Redis, eventually, free_port, request};
use tokio::time::sleep;

use crate::usage::Usage;

pub const SAMPLING: Duration = Duration::from_secs(5);
const SAMPLES: u32 = 25;
const MOMENT: Duration = Duration::from_millis(500);
/// Routes that come and go each minute. Many, so that a little left by each adds up.
const VISITORS: u32 = 10;

pub struct Rig {
    subject: Worker,
    pub admin_port: u16,
    pub broker: Rabbitmq,
    redis: Redis,
}

impl Rig {
    pub async fn start(log: &str) -> Option<Self> {
        let (broker, redis, admin_port) = (Rabbitmq::start()?, Redis::durable()?, free_port());
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["subject", &broker.url(), &redis.url(), &admin_port.to_string(), log]);
        let rig = Self { subject: Worker::start(&mut command), admin_port, broker, redis };
        rig.until_readiness_is(200).await;
        Some(rig)
    }

    fn ask(&mut self, line: &str) -> String {
        self.subject.tell(line);
        self.subject.next_line()
    }

    fn order(&mut self, line: &str) {
        assert_eq!(self.ask(line), "done", "{line}");
    }

    async fn until_readiness_is(&self, status: u16) {
        eventually(&format!("`/ready` answered {status}"), async || {
            let answer = request(self.admin_port, "GET /ready", &[], b"").await;
            answer.is_ok_and(|answer| answer.status == status)
        })
        .await;
    }

    /// It ends with the subject ready, and its three routes running.
    pub async fn suffer(&mut self, minute: u32) {
        self.change_routes(minute).await;
        self.cut_connections().await;
        self.restart_redis().await;
        if minute % 3 == 1 {
            self.restart_broker().await;
        }
    }

    async fn change_routes(&mut self, minute: u32) {
        for id in ["in", "work", "replay"] {
            for change in ["suspend", "resume", "remove", "start"] {
                self.order(&format!("{change} {id}"));
                sleep(MOMENT).await;
            }
        }
        for visitor in 0..VISITORS {
            for change in ["start", "suspend", "resume", "remove"] {
                self.order(&format!("{change} visitor-{minute}-{visitor}"));
                sleep(MOMENT / 10).await;
            }
        }
    }

    async fn cut_connections(&mut self) {
        for queue in ["in", "work", "dead"] {
            assert_eq!(self.broker.ask("disconnect", queue), 1, "the readers of `{queue}`");
        }
        self.redis.ask::<usize>("CLIENT KILL TYPE normal");
        sleep(2 * MOMENT).await;
        self.until_readiness_is(200).await;
    }

    async fn restart_redis(&mut self) {
        self.redis.kill();
        self.until_readiness_is(503).await;
        self.order("suspend work");
        self.order("resume work");
        sleep(2 * MOMENT).await;
        self.redis.revive();
        self.until_readiness_is(200).await;
    }

    async fn restart_broker(&mut self) {
        self.broker.kill();
        self.until_readiness_is(503).await;
        self.order("suspend work");
        for line in ["resume work", "start latecomer"] {
            assert_ne!(self.ask(line), "done", "{line}, with no broker");
        }
        self.broker.revive();
        eventually("`work` was resumed", async || self.ask("resume work") == "done").await;
        self.until_readiness_is(200).await;
    }

    pub async fn usage(&mut self) -> Usage {
        let mut samples = Vec::new();
        for _ in 0..SAMPLES {
            sleep(SAMPLING / SAMPLES).await;
            samples.push(self.ask("usage").parse().unwrap());
        }
        Usage::median(&samples)
    }

    pub async fn finish(mut self) {
        self.subject.terminate().await;
    }
}
