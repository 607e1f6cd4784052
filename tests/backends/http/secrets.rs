use std::sync::Arc;

use camel_runtime::prelude::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use support::Logs;

use crate::Served;

#[tokio::test]
async fn a_credential_is_read_by_steps_and_goes_nowhere_unless_the_route_sets_it() {
    let (logs, payloads) = (Logs::capture(), Arc::new(MemoryClaimCheckRepository::new()));
    let route = route! {
        from("http:/in/{key}?secret_headers=key,X-Ours").dead_letter("mock:dead")
            .validate("${header.Authorization} == 'hunter1' && ${header.key} == 'hunter4' && ${header[query.sig]} == 'hunter5'")
            .process(|exchange| { tracing::info!("{exchange:?}"); Ok(()) })
            .to("log:all?show_headers=true")
            .to("mock:out")
            .claim_check(Set, constant("kept"), repository = payloads)
            .set_header("Cookie", header("cookie"))
            .to("mock:asked")
            .fail("no")
    };
    let served = Served::route(route).await;
    let headers = [
        "Authorization: hunter1",
        "Cookie: hunter2",
        "X-Api-Key: hunter3",
        "X-Ours: hunter6",
        "X-Plain: seen",
    ];
    assert_eq!(served.ask("POST /in/hunter4?sig=hunter5", &headers, "a").await.status, 204);

    let stored = payloads.get("kept").await.unwrap();
    assert!(stored.headers.get("authorization").is_none());
    for message in [stored, served.received("out").remove(0), served.received("dead").remove(0)] {
        let encoded = String::from_utf8_lossy(&message.encode().unwrap()).into_owned();
        assert!(encoded.contains("seen") && !encoded.contains("hunter"), "{encoded}");
    }
    assert!(logs.text().contains("seen") && !logs.text().contains("hunter"), "{}", logs.text());
    let asked = served.received("asked").remove(0);
    assert_eq!(
        asked
            .headers
            .iter()
            .map(|(_, value)| value.to_string())
            .filter(|value| value.contains("hunter"))
            .collect::<Vec<_>>(),
        ["hunter2"]
    );
}

#[tokio::test]
async fn the_causes_of_a_failed_request_are_shown_without_its_url_headers_or_body() {
    let logs = Logs::capture();
    let context = CamelContext::new();
    context.set_property("port", support::servers::free_port());
    context.set_property("token", "hunter1");
    let routes = [
        route! {
            from("direct:in").to("http://127.0.0.1:{{port}}/${body}?query.key={{token}}&header.Authorization={{token}}")
        },
        route! { from("direct:handled").dead_letter("mock:dead").to("direct:in") },
    ];
    let running = support::Running::on(context, routes).await;
    let error = running.send(Message::new("hunter2")).await.unwrap_err();
    let handled = running.producer(endpoint!("direct:handled")).unwrap();
    handled.send(Message::new("hunter2")).await.unwrap();
    let headers = running.mock("dead").received().remove(0).headers;
    for shown in [format!("{error:?}"), format!("{headers:?}"), logs.text()] {
        assert!(shown.contains("refused") && !shown.contains("hunter"), "{shown}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_sequence_of_changes_shows_a_secret_or_hides_anything_else(changes in prop::collection::vec((0..5_u8, "[abAB]"), 0..20)) {
        let (mut headers, mut model) = (Headers::new(), Vec::<(String, usize, bool)>::new());
        for (number, (change, name)) in changes.into_iter().enumerate() {
            match change {
                0 => headers.append_secret(name.clone(), number),
                1 => headers.append(name.clone(), number),
                2 => drop(headers.insert(name.clone(), number)),
                3 => drop(headers.remove(&name)),
                _ => headers.retain(|held, _| !held.eq_ignore_ascii_case(&name)),
            }
            model.retain(|(held, ..)| change < 2 || !held.eq_ignore_ascii_case(&name));
            model.extend((change < 3).then_some((name, number, change == 0)));

            let mut shown: Vec<String> = headers.iter().map(|(_, value)| value.to_string()).collect();
            shown.sort_by_key(|number| number.parse::<usize>().unwrap());
            prop_assert_eq!(shown, model.iter().filter(|entry| !entry.2).map(|entry| entry.1.to_string()).collect::<Vec<_>>());
            prop_assert_eq!(headers.get_all("a").count() + headers.get_all("b").count(), model.len());
        }
    }
}
