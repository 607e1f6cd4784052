//! Runs a command with a throwaway Redis at `REDIS_URL` and Artemis at `AMQP_URL`.

use std::process::{Command, ExitCode};

use support::servers::{Artemis, Redis};

fn main() -> ExitCode {
    let mut words = std::env::args_os().skip(1);
    let (Some(program), Some(redis), Some(artemis)) =
        (words.next(), Redis::start(), Artemis::start())
    else {
        return ExitCode::FAILURE;
    };
    let ended = Command::new(program)
        .args(words)
        .env("REDIS_URL", redis.url())
        .env("AMQP_URL", artemis.url())
        .status();
    if ended.expect("cannot run the command").success() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
