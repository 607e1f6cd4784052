//! Tests of the simulation itself: that it repeats, covers the steps, shrinks, and can fail.

use std::collections::BTreeSet;

use crate::faults::DisruptionKind;
use crate::generate::MIN_DEPTH;
use crate::history::{Delivery, Event, History, PayloadCall, Record};
use crate::oracle::{self, Rule};
use crate::print::spelling;
use crate::route::{
    ENTRY, Kind, Node, NodeId, Operation, PARTITION, Route, Setting, reachable_nodes,
};
use crate::run::run;
use crate::scenario::{Input, Scenario};
use crate::shrink::shrink;

#[test]
fn one_seed_gives_one_run() {
    for seed in crate::seeds().take(500) {
        let [first, second] = [(); 2].map(|()| run(&Scenario::from_seed(seed)));
        let difference = first.records.iter().zip(&second.records).find(|(a, b)| a != b);
        assert!(first == second, "two runs of seed {seed} differ, first in {difference:?}");
    }
}

#[test]
fn every_step_of_the_manual_is_generated() {
    // These are parts of every route, of a step that is generated, or of the scenario.
    let implied = ["route_id", "error_handler", "step", "when", "reply"];
    // Most of these touch no store, sink or scope, and need bodies or sources that the simulation
    // does not have. A `request` settles as the `to` that it is built from.
    let exempt = [
        "allow",
        "marshal",
        "unmarshal",
        // It reads a folder or a bucket, and changes only the body.
        "poll_enrich",
        // It settles nothing. `core/exclusive.rs` has its faults, and the crash test its processes.
        "exclusive",
        "request",
        // It is a `to` with an HTTP sink.
        "to_url",
        "strict",
        "headers",
        "properties",
        "suspended",
        "log_fields",
        // These need PostgreSQL, and their tests run on it. A transaction is that of `transactional = true`.
        "sql",
        "transaction",
    ];
    let (_, listed) =
        include_str!("../../../docs/testing.md").split_once("Nor does it generate").unwrap();
    let (listed, _) = listed.split_once('.').unwrap();
    let mut generated: BTreeSet<&str> = listed.split('`').skip(1).step_by(2).collect();
    assert_eq!(generated, BTreeSet::from(exempt), "the manual must list what is left out");
    generated.extend(implied);
    for seed in 0..2000 {
        let scenario = Scenario::from_seed(seed);
        for node in reachable_nodes(&scenario.routes) {
            generated.insert(spelling(node).0);
            generated.extend(node.flag(crate::route::TYPED, false).then_some("body_as"));
        }
    }
    let manual = include_str!("../../../docs/syntax.md");
    let (_, tables) = manual.split_once("## Route options").unwrap();
    let (tables, _) = tables.split_once("## Options and words").unwrap();
    let first_cells = tables.lines().filter_map(|row| row.strip_prefix("| ")?.split(" | ").next());
    let forms = first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    let documented: BTreeSet<&str> = forms.filter_map(|form| form.split('(').next()).collect();
    assert!(documented.contains("idempotent_consumer"), "the manual's tables have changed shape");
    assert_eq!(documented.difference(&generated).collect::<Vec<_>>(), [&""; 0]);
}

#[test]
fn every_route_nests_deeply() {
    fn depth(steps: &[Node], routes: &[Route]) -> u32 {
        let inside = |node: &Node| {
            let called = node.kind.targets().iter().map(|route| &routes[*route].steps);
            let blocks = called.chain(node.clauses.iter().map(|clause| &clause.steps));
            let blocks = blocks.chain([&node.steps]).filter(|block| !block.is_empty());
            blocks.map(|block| 1 + depth(block, routes)).max()
        };
        steps.iter().filter_map(inside).max().unwrap_or(0)
    }
    for seed in 0..2000 {
        let routes = Scenario::from_seed(seed).routes;
        assert!(depth(&routes[ENTRY].steps, &routes) >= MIN_DEPTH, "seed {seed}");
    }
}

#[test]
fn shrinking_leaves_only_what_the_failure_needs() {
    let has_sink_in_timeout = |scenario: &Scenario| {
        reachable_nodes(&scenario.routes).iter().any(|node| {
            matches!(node.kind, Kind::Timeout(_))
                && node.steps.iter().any(|step| step.kind == Kind::To)
        })
    };
    let large = (0..1000).map(Scenario::from_seed).find(has_sink_in_timeout).unwrap();
    let small = shrink(large, has_sink_in_timeout);
    let sink = small.routes[ENTRY].steps[0].steps[0].id;
    let route = format!(
        "route! {{ from(queue)\n    .timeout(\"300ms\") {{\n        .to(sink({sink}))\n    }}\n}}\ninput 0:"
    );
    assert!(small.to_string().starts_with(&route), "{small}");
    assert_eq!((small.inputs.len(), small.faults.len(), small.disruptions.len()), (1, 0, 0));
}

const FIRST: Delivery = Delivery { input: 0, attempt: 1 };
const SECOND: Delivery = Delivery { input: 1, attempt: 1 };
const ACKNOWLEDGE: Event = Event::Acknowledging(FIRST);
const TICKET: &str = "#0.0:m1";

fn node(id: NodeId, kind: Kind) -> Node {
    Node { id, kind, options: Vec::new(), steps: Vec::new(), clauses: Vec::new() }
}

/// Messages 1 and 2 through these steps.
fn scenario(steps: Vec<Node>) -> Scenario {
    Scenario {
        routes: vec![Route { options: vec![node(9, Kind::DeadLetter)], steps }],
        inputs: [1, 2].map(|message| Input { message, arrives_at: 0 }).into(),
        inputs_are_tickets: false,
        has_callers: false,
        max_store_batches: 0,
        ..Scenario::from_seed(0).reference()
    }
}

fn sent(sink: NodeId, body: &str) -> Event {
    Event::Sent { sink, body: body.to_owned(), delivery: Some(FIRST) }
}

/// The rules that a made-up history breaks. Its events are 100 ms apart.
fn broken(scenario: &Scenario, hazards: &[&str], events: &[Event]) -> Vec<Rule> {
    let record =
        |(index, event): (u64, &Event)| Record { at: index * 100, worker: 0, event: event.clone() };
    let history = History {
        records: (0..).zip(events).map(record).collect(),
        hazards: hazards.iter().map(ToString::to_string).collect(),
    };
    let violations = oracle::check(scenario, &history, &run(scenario));
    violations.iter().map(|violation| violation.rule).collect()
}

#[test]
fn an_acknowledgement_needs_every_send_of_the_reference() {
    let route = scenario(vec![node(1, Kind::To), node(2, Kind::To)]);
    assert_eq!(broken(&route, &[], &[sent(1, "m1"), sent(2, "m1"), ACKNOWLEDGE]), []);
    let too_soon = [sent(1, "m1"), ACKNOWLEDGE, sent(2, "m1")];
    assert_eq!(broken(&route, &[], &too_soon), [Rule::AcknowledgedTooSoon]);
}

#[test]
fn a_hazard_excuses_only_what_it_warns_of() {
    let route = scenario(vec![node(1, Kind::To)]);
    let events = [ACKNOWLEDGE, sent(1, "m1/5")];
    assert_eq!(broken(&route, &["early_completion"], &events), [Rule::ForeignMessage]);
    assert_eq!(broken(&route, &["poison_message"], &[ACKNOWLEDGE]), [Rule::AcknowledgedTooSoon]);
}

#[test]
fn a_handler_takes_a_message_only_by_doing_all_its_steps() {
    let catch = Node { steps: vec![node(4, Kind::To)], ..node(3, Kind::DoCatch) };
    let route = scenario(vec![Node {
        steps: vec![node(2, Kind::To)],
        clauses: vec![catch],
        ..node(1, Kind::DoTry)
    }]);
    let caught = || Event::HandlerBegan { handler: 3, body: "m1".to_owned() };
    assert_eq!(broken(&route, &[], &[caught(), sent(4, "m1"), ACKNOWLEDGE]), []);
    assert_eq!(broken(&route, &[], &[caught(), ACKNOWLEDGE]), [Rule::AcknowledgedTooSoon]);
}

#[test]
fn a_message_behind_seda_must_arrive_by_the_end() {
    let mut route = scenario(vec![node(1, Kind::Seda(1))]);
    route.routes.push(Route { options: Vec::new(), steps: vec![node(2, Kind::To)] });
    assert_eq!(broken(&route, &[], &[ACKNOWLEDGE, sent(2, "m1")]), []);
    assert_eq!(broken(&route, &[], &[ACKNOWLEDGE]), [Rule::LostBehindSeda]);
}

#[test]
fn a_dead_letter_takes_a_message_unless_it_met_an_outage() {
    let route = scenario(vec![node(1, Kind::To)]);
    let letter =
        |error: &str| Event::DeadLetter { sink: 9, body: "m1".to_owned(), error: error.to_owned() };
    assert_eq!(broken(&route, &[], &[letter("no stock"), ACKNOWLEDGE]), []);
    assert_eq!(broken(&route, &[], &[letter(crate::faults::OUTAGE)]), [Rule::OutageMadeDeadLetter]);
    assert_eq!(broken(&route, &[], &[Event::Dropped(FIRST)]), [Rule::DroppedByBroker]);
}

#[test]
fn a_ticket_that_was_sent_keeps_its_payload() {
    let route = Scenario { inputs_are_tickets: true, ..scenario(vec![node(1, Kind::To)]) };
    let removed = Event::PayloadRemoved { key: TICKET.to_owned() };
    assert_eq!(broken(&route, &[], &[sent(1, TICKET)]), []);
    assert_eq!(broken(&route, &[], &[sent(1, TICKET), removed]), [Rule::TicketWithoutPayload]);
}

#[test]
fn a_payload_that_a_dead_worker_took_is_lost() {
    let take = node(1, Kind::ClaimCheck(Operation::GetAndRemove));
    let route = Scenario { inputs_are_tickets: true, ..scenario(vec![take]) };
    let events = [
        Event::PayloadTaken { key: TICKET.to_owned() },
        Event::Disrupted(DisruptionKind::Kill),
        Event::Reclaimed(FIRST),
        Event::PayloadMissing { key: TICKET.to_owned() },
    ];
    assert_eq!(broken(&route, &[], &events), [Rule::PayloadLostInCrash]);
}

#[test]
fn only_an_unanswered_call_has_an_unknown_outcome() {
    let route = scenario(Vec::new());
    let call = || Event::PayloadCall { key: TICKET.to_owned(), call: PayloadCall::Take };
    let refusal =
        Event::PayloadAnswer { key: TICKET.to_owned(), call: PayloadCall::Take, refused: true };
    assert_eq!(broken(&route, &[], &[call(), Event::UnknownOutcomes(1)]), []);
    let events = [call(), refusal, Event::UnknownOutcomes(1)];
    assert_eq!(broken(&route, &[], &events), [Rule::RefusalTakenForUnknown]);
    let in_batches = Scenario { max_store_batches: 1, ..route };
    assert_eq!(broken(&in_batches, &[], &events), [Rule::RefusalTakenForUnknown]);
    assert_eq!(broken(&in_batches, &[], &[Event::TakeCancelled, Event::UnknownOutcomes(1)]), []);
}

#[test]
fn a_step_needs_its_lease_and_a_key_must_be_settled() {
    let route = scenario(Vec::new());
    let leased = |until| Event::Leased { key: "k".to_owned(), until };
    let step = || Event::StepBegan { step: 1, keys: vec!["k".to_owned()] };
    let confirmed = || Event::Confirmed { key: "k".to_owned() };
    assert_eq!(broken(&route, &[], &[leased(150), step(), confirmed()]), []);
    assert_eq!(
        broken(&route, &[], &[leased(50), step(), confirmed()]),
        [Rule::StepAfterLeaseLapsed]
    );
    assert_eq!(broken(&route, &[], &[leased(150), step()]), [Rule::KeyLeftToLapse]);
}

#[test]
fn an_earlier_input_may_not_follow_a_later_one_of_its_key() {
    let mut route = scenario(vec![node(1, Kind::To)]);
    let options = vec![("ordered_by", Setting::Word("header(\"account\")"))];
    route.routes[ENTRY].options.push(Node { options, ..node(2, Kind::Threads(2)) });
    let later = || Event::Sent { sink: 1, body: "m2".to_owned(), delivery: Some(SECOND) };
    assert_eq!(broken(&route, &[], &[sent(1, "m1"), later()]), []);
    assert_eq!(broken(&route, &[], &[later(), sent(1, "m1")]), [Rule::OutOfOrder]);
}

#[test]
fn a_window_keeps_the_order_of_deliveries_and_that_of_a_partition() {
    let mut route = scenario(vec![node(1, Kind::To)]);
    route.routes[ENTRY].options.push(node(2, Kind::Window(2)));
    let later = || Event::Sent { sink: 1, body: "m2".to_owned(), delivery: Some(SECOND) };
    let overtaken =
        |[a, b]: [Delivery; 2]| [Event::Delivered(a), Event::Delivered(b), later(), sent(1, "m1")];
    assert_eq!(broken(&route, &[], &overtaken([FIRST, SECOND])), [Rule::OutOfOrder]);
    assert_eq!(broken(&route, &[], &overtaken([SECOND, FIRST])), []);
    route.routes[ENTRY].options[1].options.push((PARTITION, Setting::Flag(true)));
    assert_eq!(broken(&route, &[], &overtaken([SECOND, FIRST])), [Rule::OutOfOrder]);
}

#[test]
fn an_input_that_never_settles_is_stuck() {
    let mut route = scenario(vec![node(1, Kind::Delay(1_000_000))]);
    route.stops_quickly = true;
    let history = run(&route);
    let rules: Vec<Rule> =
        oracle::check(&route, &history, &history).iter().map(|found| found.rule).collect();
    assert_eq!(rules, [Rule::Stuck]);
}
