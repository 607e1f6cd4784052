use camel_runtime::prelude::*;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

pub fn service(secret: String) -> Route {
    route! {
        from("http:/hooks/github?method=POST&max_body=25MiB")
            .route_id("service")
            .strict()
            .headers(optional = ["X-GitHub-Delivery", "X-GitHub-Event"]) // so that the signature is checked first
            .threads(32)
            .filter(move |request| !is_signed(&request.input, &secret)) { .reply(401, "the signature is wrong").stop() }
            .validate("${header.X-GitHub-Delivery} regex '[0-9A-Za-z-]{1,64}'")
            .remove_headers("*", except = ["X-GitHub-Delivery", "X-GitHub-Event"])
            .idempotent_consumer(header("X-GitHub-Delivery"), repository = "service") {
                .claim_check(Set, "${exchangeId}", repository = "payloads", min_size = "8KiB")
                .to("direct:queue")
            }
    }
}

/// A service that dies after it has queued a delivery queues it again, so this drops repeats too.
pub fn worker() -> Route {
    route! {
        from("direct:work")
            .route_id("worker")
            .strict()
            .headers(optional = ["X-GitHub-Delivery", "X-GitHub-Event"])
            .idempotent_consumer(header("X-GitHub-Delivery"), repository = "worker") {
                .claim_check(Get, ticket(), repository = "payloads", remove_on_success = true)
                .to("file:{{folder}}/deliveries?file_name=${header.X-GitHub-Delivery}.json")
                .log("${header.X-GitHub-Event} ${header.X-GitHub-Delivery}")
            }
    }
}

fn is_signed(request: &Message, secret: &str) -> bool {
    let verify = || {
        let signature =
            request.headers.get("X-Hub-Signature-256")?.as_str()?.strip_prefix("sha256=")?;
        let expected = Hmac::<Sha256>::new_from_slice(secret.as_bytes())
            .ok()?
            .chain_update(request.body.to_bytes().ok()?);
        // This takes the same time wherever they differ.
        expected.verify_slice(&hex::decode(signature).ok()?).ok()
    };
    verify().is_some()
}
