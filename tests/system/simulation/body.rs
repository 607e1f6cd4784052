//! The bodies that simulated routes carry. A body says where it has been, so that the oracle can
//! tell from a sink's messages what was done.
//!
//! A body is a list of items with commas between. It has one item until a batch or a `collect`
//! joins several. Steps change each item alone, so no item depends on which batch it was in.
//!
//! | Item | Meaning |
//! |---|---|
//! | `m2` | Message 2, as it arrived |
//! | `m2/7` | That, changed by step 7 |
//! | `m2-0` | Its first part |
//! | `#5.9:m2` | A ticket for it, made by step 5. It is the ninth ticket of the run |

use camel_runtime::{BoxError, Exchange, Message};

use crate::route::NodeId;

/// Stands for the step that made the ticket with which an input arrives.
pub const SENDER: NodeId = 0;

/// A part of a part is cut at most this often, or calls of a collecting `split` would multiply a
/// body until its run could not end in time.
const MAX_CUTS: usize = 4;

pub fn of(exchange: &Exchange) -> String {
    text(&exchange.input)
}

pub fn text(message: &Message) -> String {
    message.body.to_text().map(|text| text.to_string()).unwrap_or_default()
}

pub fn items(body: &str) -> impl Iterator<Item = &str> {
    body.split(',').filter(|item| !item.is_empty())
}

fn map_items(body: &str, change: impl Fn(&str) -> String) -> String {
    items(body).map(change).collect::<Vec<_>>().join(",")
}

/// The number of the message that the item comes from.
pub fn origin(item: &str) -> Option<u32> {
    payload(item).strip_prefix('m')?.split(['/', '-']).next()?.parse().ok()
}

/// The item without the tickets that stand for it.
pub fn payload(item: &str) -> &str {
    item.rsplit_once(':').map_or(item, |(_, payload)| payload)
}

/// Adds a step's mark. A ticket is left as it is, or it would name no payload.
pub fn marked(body: &str, step: NodeId) -> String {
    map_items(body, |item| if is_ticket(item) { item.to_owned() } else { format!("{item}/{step}") })
}

/// Cuts each item into `count` parts. A ticket stays whole, as one part.
pub fn parts(body: &str, count: u32) -> Vec<String> {
    let items: Vec<&str> = items(body).collect();
    let is_one_ticket =
        |left: &&str, right: &&str| is_ticket(left) && ticket_name(left) == ticket_name(right);
    let cut = |group: &[&str]| match group {
        [item] if !is_ticket(item) && item.matches('-').count() < MAX_CUTS => {
            (0..count).map(|part| format!("{item}-{part}")).collect()
        }
        whole => vec![whole.join(",")],
    };
    items.chunk_by(is_one_ticket).flat_map(cut).collect()
}

#[allow(clippy::unnecessary_wraps, clippy::needless_pass_by_value, reason = "`combine` asks so")]
pub fn join(messages: Vec<Message>) -> Result<Message, BoxError> {
    let bodies: Vec<String> = messages.iter().map(text).filter(|body| !body.is_empty()).collect();
    Ok(Message::new(bodies.join(",")))
}

pub fn ticket(body: &str, step: NodeId, serial: u32) -> String {
    map_items(body, |item| format!("#{step}.{serial}:{item}"))
}

pub fn is_ticket(item: &str) -> bool {
    item.starts_with('#')
}

/// What tells a ticket from every other of its run, such as `5.9`.
pub fn ticket_name(item: &str) -> Option<&str> {
    Some(item.strip_prefix('#')?.split_once(':')?.0)
}

/// The step that made the ticket, and the item that it stands for.
pub fn open_ticket(item: &str) -> Option<(NodeId, &str)> {
    let (name, payload) = item.strip_prefix('#')?.split_once(':')?;
    Some((name.split('.').next()?.parse().ok()?, payload))
}

/// The body with each ticket's serial number set to zero, so that runs can be compared.
pub fn without_serials(body: &str) -> String {
    map_items(body, |item| match open_ticket(item) {
        Some((step, payload)) => ticket(&without_serials(payload), step, 0),
        None => item.to_owned(),
    })
}
