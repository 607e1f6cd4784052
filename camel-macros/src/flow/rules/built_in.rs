//! The headers and properties that the library itself sets.

use super::outline::Kind;

pub(super) const SPLIT_INDEX: &str = "CamelSplitIndex";
pub(super) const SPLIT_LINE: &str = "CamelSplitLine";
pub(super) const MULTICAST_INDEX: &str = "CamelMulticastIndex";
pub(super) const LOOP_INDEX: &str = "CamelLoopIndex";
pub(super) const CAUGHT: &str = "CamelExceptionCaught";
pub(crate) const FOUND: &str = "CamelPollEnrichFound";
pub(super) const DUPLICATE: &str = "CamelDuplicateMessage";
pub(super) const TICKET: &str = "CamelClaimCheckTicket";
pub(super) const RESPONSE_CODE: &str = "CamelHttpResponseCode";
pub(crate) const ROW_COUNT: &str = "CamelSqlRowCount";
pub(super) const BATCH: &[&str] =
    &["CamelAggregatedSize", "CamelAggregatedCorrelationKey", "CamelAggregatedCompletedBy"];
/// Each part of `split(form_files())` has these.
pub(crate) const FORM_FILE: &[&str] = &["CamelFormName", "CamelFormFileName", "CamelFormFields"];
const STEP_PROPERTIES: &[&str] =
    &[SPLIT_INDEX, SPLIT_LINE, MULTICAST_INDEX, LOOP_INDEX, CAUGHT, FOUND];

/// A retry, a replay or a trace can set these before any step.
const ANYWHERE_PROPERTIES: &[&str] = &["CamelRedeliveryCounter", "CamelReplayed"];
const ANYWHERE_HEADERS: &[&str] = &["traceparent", "tracestate"];

/// The headers that a source, or a dead letter, gives.
pub(crate) struct Given {
    pub(crate) always: &'static [&'static str],
    pub(crate) sometimes: &'static [&'static str],
}

pub(crate) const NOTHING: Given = Given { always: &[], sometimes: &[] };
pub(crate) const SCHEDULE: Given =
    Given { always: &["CamelTimerName", "CamelTimerCounter", "CamelTimerFiredTime"], ..NOTHING };
pub(crate) const FILE: Given = Given {
    always: &["CamelFileName", "CamelFileNameOnly", "CamelFileLength", "CamelFileLastModified"],
    ..NOTHING
};
pub(crate) const S3: Given = Given {
    always: &[
        "CamelAwsS3Key",
        "CamelAwsS3ContentLength",
        "CamelAwsS3LastModified",
        "CamelAwsS3ETag",
    ],
    ..NOTHING
};
pub(crate) const HTTP: Given =
    Given { always: &["CamelHttpMethod", "CamelHttpPath"], sometimes: &["CamelHttpQuery"] };
pub(crate) const OUTBOX: Given =
    Given { always: &["CamelOutboxId", "CamelOutboxFailures"], ..NOTHING };
pub(crate) const KAFKA: Given = Given {
    always: &["CamelKafkaTopic", "CamelKafkaPartition", "CamelKafkaOffset"],
    sometimes: &["CamelKafkaKey", "CamelKafkaTimestamp"],
};
pub(crate) const JMS: Given = Given {
    always: &["JMSPriority", "JMSRedelivered", "JMSXDeliveryCount"],
    sometimes: &[
        "JMSMessageID",
        "JMSCorrelationID",
        "JMSReplyTo",
        "JMSType",
        "JMSTimestamp",
        "JMSExpiration",
        "JMSXGroupID",
        "JMSXGroupSeq",
        "JMSContentType",
    ],
};
pub(crate) const RABBITMQ: Given = Given {
    always: &["CamelRabbitmqExchange", "CamelRabbitmqRoutingKey", "CamelRabbitmqRedelivered"],
    sometimes: &[
        "CamelRabbitmqUserId",
        "CamelRabbitmqPriority",
        "CamelRabbitmqTimestamp",
        "CamelRabbitmqContentType",
        "CamelRabbitmqContentEncoding",
        "CamelRabbitmqCorrelationId",
        "CamelRabbitmqReplyTo",
        "CamelRabbitmqMessageId",
        "CamelRabbitmqType",
        "CamelRabbitmqAppId",
        "CamelRabbitmqExpiration",
        "CamelRabbitmqUnreadableProperties",
    ],
};
pub(super) const DEAD_LETTER: Given = Given {
    always: &[
        "CamelFailureRouteId",
        "CamelFailureSource",
        "CamelFailureStep",
        "CamelFailureLocation",
        "CamelFailureError",
        "CamelFailureAttempts",
        "CamelFailureTime",
    ],
    sometimes: &["CamelFailureInCall"],
};
const STEP_HEADERS: Given = Given { sometimes: &[TICKET, RESPONSE_CODE, ROW_COUNT], ..NOTHING };

impl Given {
    fn all(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.always.iter().chain(self.sometimes).copied()
    }
}

/// The headers that a message may bring from another route, as a dead letter or a ticket.
#[allow(dead_code, reason = "only the macro describes sources")]
pub(crate) fn from_other_routes() -> impl Iterator<Item = &'static str> {
    DEAD_LETTER.all().chain([TICKET])
}

/// Every name of this kind that the library sets.
pub(super) fn names(kind: Kind) -> Vec<&'static str> {
    let mut names = match kind {
        Kind::Property => [STEP_PROPERTIES, BATCH, FORM_FILE, ANYWHERE_PROPERTIES].concat(),
        Kind::Header => {
            [SCHEDULE, FILE, S3, HTTP, OUTBOX, KAFKA, JMS, RABBITMQ, DEAD_LETTER, STEP_HEADERS]
                .iter()
                .flat_map(Given::all)
                .collect()
        }
    };
    names.push(DUPLICATE);
    names
}

pub(super) fn may_be_set_anywhere(kind: Kind, name: &str) -> bool {
    match kind {
        Kind::Header => ANYWHERE_HEADERS.iter().any(|it| it.eq_ignore_ascii_case(name)),
        Kind::Property => ANYWHERE_PROPERTIES.contains(&name),
    }
}
