//! What the HTTP sinks and the source do, from one table each: against a server on loopback, and stubbed.

use std::collections::BTreeMap;

use camel_runtime::prelude::*;
use camel_runtime::{ErrorClass, HttpAnswer};
use support::{Logs, Running, gzip, gzip_bomb, text, with_id};

use crate::Served;
use crate::partner::{Partner, answer};

/// A status, headers as `name: value`, and a body.
type Given = (u16, &'static [&'static str], Vec<u8>);

struct SinkCase {
    id: &'static str,
    answers: Vec<Given>,
    /// The status, `x-note` and body that the route goes on with, or the class of its error.
    outcome: &'static str,
    requests: &'static [&'static str],
}

fn sink_cases() -> Vec<SinkCase> {
    let case =
        |answers, outcome| SinkCase { id: "7", answers, outcome, requests: &["POST /v1/7?q=a"] };
    let bare = |status, outcome| case(vec![(status, &[], Vec::new())], outcome);
    let packed = &["content-encoding: gzip"];
    let redirect = |status, to, outcome, requests| SinkCase {
        requests,
        ..case(vec![(status, to, Vec::new()), (200, &[], b"there".into())], outcome)
    };
    vec![
        case(vec![(201, &["x-note: new"], b"made".into())], "201 new made"),
        case(vec![(200, &["camelhttpresponsecode: 500"], b"a".into())], "200 mine a"),
        case(vec![(404, &[], b"none".into())], "404 mine none"),
        case(vec![(200, packed, gzip(b"unpacked"))], "200 mine unpacked"),
        case(vec![(200, &["content-type: text/plain; charset=latin1"], vec![0xE9])], "200 mine é"),
        case(vec![(200, &[], vec![b'a'; 1025])], "200 mine unreadable"),
        case(vec![(200, packed, gzip_bomb(1))], "200 mine unreadable"),
        case(vec![(200, packed, b"damaged".into())], "200 mine unreadable"),
        case(vec![(422, &["x-note: why"], b"no".into())], "MessageFault 422 why no"),
        case(vec![(429, &["retry-after: 7"], Vec::new())], "Outage 429 after 7s"),
        bare(204, "204 mine"),
        bare(400, "MessageFault 400"),
        bare(401, "MessageFault 401"),
        bare(409, "FailedAttempt 409"),
        bare(500, "FailedAttempt 500"),
        bare(502, "Outage 502"),
        bare(503, "Outage 503"),
        redirect(307, &["location: 8"], "200 mine there", &["POST /v1/7?q=a", "POST /v1/8"]),
        redirect(303, &["location: 8"], "200 mine there", &["POST /v1/7?q=a", "GET /v1/8"]),
        redirect(302, &["location: 8"], "MessageFault 302", &["POST /v1/7?q=a"]),
        redirect(307, &["location: ftp:8"], "MessageFault 307", &["POST /v1/7?q=a"]),
        SinkCase { id: "a/b", requests: &["POST /v1/a%2Fb?q=a"], ..bare(200, "200 mine") },
        SinkCase { id: "..", requests: &[], ..bare(200, "MessageFault") },
        SinkCase { id: "", requests: &[], ..bare(200, "MessageFault") },
        SinkCase { id: "a\nb", requests: &[], ..bare(200, "MessageFault") },
    ]
}

/// The same sink in both spellings, each with the name of its stub.
fn sinks() -> [(Route, &'static str); 2] {
    let uri = route! {
        from("direct:in").to("http://{{host}}/v1/${header.id}?query.q=a&header.X-Own=${header.id}&headers=x-*&max_response=1KiB&accept_status=404&outage_status=502&follow_redirects=true")
    };
    let step = route! {
        from("direct:in").to_url("{{api}}/${header.id}?q=a", request_headers = [("X-Own", "${header.id}")], headers = ["x-*"], max_response = "1KiB", accept_status = 404, outage_status = 502, follow_redirects = true)
    };
    [(uri, "http://{{host}}/v1/${header.id}"), (step, "{{api}}/${header.id}")]
}

async fn outcome_of(running: &Running, id: &str) -> String {
    let mut message = with_id(id, "order").with_header("x-note", "mine");
    message.headers.append_secret("x-token", "secret");
    let note =
        |headers: &Headers| headers.get("x-note").map(ToString::to_string).unwrap_or_default();
    let outcome = match running.send(message).await {
        Ok(Exchange { input, .. }) => {
            let status = input.headers.get("CamelHttpResponseCode").unwrap();
            let body =
                if input.body.load().await.is_ok() { text(&input) } else { "unreadable".into() };
            format!("{status} {} {body}", note(&input.headers))
        }
        Err(error) => {
            let answer = error.find::<HttpError>().map(|answer| {
                format!(
                    "{} {} {}",
                    answer.status,
                    note(&answer.headers),
                    answer.body.to_text().unwrap()
                )
            });
            let wait = error.retry_after().map(|wait| format!("after {wait:?}"));
            format!(
                "{:?} {} {}",
                error.class(),
                answer.unwrap_or_default(),
                wait.unwrap_or_default()
            )
        }
    };
    outcome.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn with_headers(mut message: Message, headers: &[&str]) -> Message {
    for (name, value) in headers.iter().map(|header| header.split_once(": ").unwrap()) {
        message.headers.append(name, value);
    }
    message
}

#[tokio::test]
async fn a_sink_and_its_stub_send_the_same_and_have_the_same_outcomes() {
    let _quiet = Logs::capture();
    let script = std::sync::Arc::new(parking_lot::Mutex::new(Vec::<Given>::new()));
    let remaining = std::sync::Arc::clone(&script);
    let partner = Partner::deciding(move |_| {
        let (status, headers, body) = remaining.lock().remove(0);
        answer(status, headers, body)
    })
    .await;
    for ((real, uri), (stubbed, _)) in sinks().into_iter().zip(sinks()) {
        let real = Running::on(partner.context(), [real]).await;
        let context = partner.context();
        let stub = context.stub(uri).unwrap();
        let stubbed = Running::on(context, [stubbed]).await;
        for SinkCase { id, answers, outcome, requests } in sink_cases() {
            stub.answer_with(answers.iter().map(|(status, headers, body)| {
                let mut answer = HttpAnswer::new(*status).with_body(body.clone());
                answer.headers = with_headers(Message::default(), headers).headers;
                answer
            }));
            *script.lock() = answers;
            let earlier = (partner.calls().len(), stub.targets().len());
            assert_eq!(outcome_of(&real, id).await, outcome, "{uri}");
            assert_eq!(outcome_of(&stubbed, id).await, outcome, "the stub of {uri}");

            let calls = partner.calls().split_off(earlier.0);
            let targets = stub.targets().split_off(earlier.1);
            assert_eq!(calls.iter().map(|call| &call.line).collect::<Vec<_>>(), requests);
            assert_eq!(targets.len(), calls.len(), "{outcome}");
            for (call, target) in calls.iter().zip(targets) {
                let path = target.url.unwrap().replace(&partner.url(""), "");
                assert_eq!(format!("{} {path}", target.method.unwrap()), call.line);
                let only_on_the_wire =
                    ["host", "user-agent", "accept", "content-length", "traceparent"];
                let names = call.headers.keys().map(|name| name.as_str().to_owned());
                let sent: BTreeMap<String, String> = names
                    .filter(|name| !only_on_the_wire.contains(&name.as_str()))
                    .map(|name| (name.clone(), call.header(&name).unwrap().to_owned()))
                    .collect();
                assert_eq!(target.headers, sent);
                let own = ["x-own", "x-note", "x-token", "id"].map(|name| call.header(name));
                assert_eq!(own, [Some(id), Some("mine"), None, None]);
            }
        }
    }
}

fn sources() -> [Route; 3] {
    let classes = |exchange: &mut Exchange| -> Result<(), BoxError> {
        match &*exchange.input.body.to_text()? {
            "outage" => Err(ErrorClass::Outage.of("down").into()),
            "fault" => Err(ErrorClass::MessageFault.of("wrong").into()),
            "failed" => Err("failed".into()),
            _ => Ok(()),
        }
    };
    [
        route! {
            from("http:/orders/{id}?max_body=64B")
                .validate("${body} != 'invalid'")
                .process(classes)
                .filter("${body} != 'silent'") {
                    .set_header("X-Seen", "${header.id},${header[query.q]},${header.CamelHttpMethod},${header.x-note}")
                    .reply(201, "got ${body}", headers = ["X-Seen"])
                }
        },
        route! { from("http:/orders/{id}?method=GET").reply("${header.id}", "page") },
        route! { from("http:/orders/{id}?method=PUT&idempotency_scope=one").reply(200, body()) },
    ]
}

/// A request's line, headers and body; and the answer's status, one of its headers, and its body.
type SourceCase = (&'static str, &'static [&'static str], Vec<u8>, u16, &'static str, &'static str);

fn source_cases() -> Vec<SourceCase> {
    const PROBLEM: &str = "content-type: application/problem+json";
    let packed = &["content-encoding: gzip"];
    let key = &["idempotency-key: k"];
    let post =
        |body: &str, status, header| ("POST /orders/7", &[][..], body.into(), status, header, "");
    vec![
        (
            "POST /orders/a%20b?q=c+d",
            &["x-note: e"],
            b"a".into(),
            201,
            "x-seen: a b,c d,post,e",
            "got a",
        ),
        (
            "POST /orders/7",
            &["camelhttpmethod: PUT"],
            b"a".into(),
            201,
            "x-seen: 7,,post,",
            "got a",
        ),
        ("POST /orders/7", packed, gzip(b"a"), 201, "", "got a"),
        ("POST /orders/7", packed, b"damaged".into(), 400, PROBLEM, ""),
        ("POST /orders/7", packed, gzip([b'a'; 65]), 413, PROBLEM, ""),
        ("POST /orders/7?q=%FF", &[], b"a".into(), 400, PROBLEM, ""),
        post(&"a".repeat(65), 413, PROBLEM),
        post("silent", 204, ""),
        post("invalid", 400, PROBLEM),
        post("fault", 422, PROBLEM),
        post("failed", 503, "retry-after: 1"),
        post("outage", 503, "retry-after: 1"),
        ("GET /orders/410", &[], Vec::new(), 410, "", "page"),
        ("HEAD /orders/200", &[], Vec::new(), 200, "", ""),
        ("GET /other", &[], Vec::new(), 404, PROBLEM, ""),
        ("DELETE /orders/7", &[], Vec::new(), 405, PROBLEM, ""),
        ("PUT /orders/7", &[], b"a".into(), 400, PROBLEM, ""),
        ("PUT /orders/7", key, b"a".into(), 200, "", "a"),
        ("PUT /orders/7", key, b"a".into(), 200, "idempotent-replayed: true", "a"),
        ("PUT /orders/7", key, b"b".into(), 422, PROBLEM, ""),
    ]
}

#[tokio::test]
async fn a_source_and_its_stub_give_the_same_answers() {
    let _quiet = Logs::capture();
    let served = Served::on(CamelContext::new(), sources()).await;
    let context = CamelContext::new();
    let stub = context.stub("http:/orders/{id}").unwrap();
    for route in sources() {
        context.add_route(route).unwrap();
    }
    context.start().await.unwrap();

    for (line, headers, body, status, header, answered) in source_cases() {
        let real = served.ask(line, headers, &body).await;
        let (method, path) = line.split_once(' ').unwrap();
        let request = with_headers(Message::new(body), headers);
        let stubbed = stub.request(method, path, request).await.unwrap();
        assert_eq!((real.status, stubbed.status), (status, status), "{line}");
        assert_eq!(stubbed.body.to_text().unwrap(), real.body, "{line}");
        assert!(
            real.body == answered || real.body.starts_with(r#"{"status":"#),
            "{line}: {real:?}"
        );
        for (name, value) in stubbed.headers.iter() {
            assert_eq!(real.header(name), Some(&*value.to_string().to_lowercase()), "{line}");
        }
        if let Some((name, value)) = header.split_once(": ") {
            assert_eq!(real.header(name), Some(value), "{line}");
            assert!(stubbed.headers.get(name).is_some(), "{line}");
        }
    }
}
