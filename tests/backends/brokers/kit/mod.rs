//! A back end that is built on the kit from outside the crate. It passes the contract, and the
//! contract finds each flaw that it is given.

mod memory;
mod metrics;

use std::sync::Arc;

use camel_runtime::backend::contract;
use memory::{Flaw, MemoryServer};
use support::Logs;

mod sound {
    use super::{Arc, MemoryServer};

    camel_runtime::backend::contract::tests!(Some(Arc::new(MemoryServer::new(None))));
}

macro_rules! finds {
    ($($name:ident: $flaw:ident by $rule:ident as $complaint:literal;)+) => {$(
        #[tokio::test(start_paused = true)]
        #[should_panic(expected = $complaint)]
        async fn $name() {
            let _quiet = Logs::capture();
            contract::$rule(Arc::new(MemoryServer::new(Some(Flaw::$flaw)))).await;
        }
    )+};
}

finds! {
    a_limit_that_an_outage_uses_up: CountsEveryDelivery by a_long_outage_loses_nothing as "must be retried";
    a_limit_that_restarts_use_up: CountsEveryDelivery by restarts_during_an_outage_lose_nothing as "must outlast restarts";
    a_source_that_hides_a_deleted_queue: HidesFailures by a_queue_that_is_deleted_and_made_again_is_read_whole as "must not be ready";
    a_source_that_hides_its_lack_of_rights: HidesFailures by a_source_without_rights_says_so as "must be unready";
    a_sink_that_hides_a_deleted_queue: HidesFailures by a_sink_whose_queue_is_gone_loses_nothing as "may be lost";
    a_sink_that_hides_its_lack_of_rights: HidesFailures by a_sink_without_rights_has_an_outage as "needs rights";
    a_sink_that_blames_the_message: BlamesTheMessage by a_sink_without_rights_has_an_outage as "no fault of the message";
    a_depth_that_is_wrong: ReportsNoneWaiting by a_backlog_shows_in_the_health_report as "must show";
    a_queue_that_one_message_blocks: DeliversOneAtATime by a_stuck_message_holds_up_no_other_key as "must flow";
    an_acknowledgement_that_goes_nowhere: IgnoresAcknowledgements by messages_cross_and_are_acknowledged as "must be acknowledged";
}
