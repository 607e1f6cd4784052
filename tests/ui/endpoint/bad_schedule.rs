use camel_runtime::prelude::*;

fn main() {
    let _ = route! { from("timer:t?period=1000").stop() };
    let _ = route! { from("timer:t?period=0s&repeatCount=3").stop() };
    let _ = route! { from("direct:in").to("timer:t") };
    let _ = route! { from("cron:c").stop() };
    let _ = route! { from("cron:c?schedule=0 25 * * *&time_zone=Europe/Berln").stop() };
    let _ = route! { from("cron:c?schedule=0 0 30 2 *").stop() };
    let _ = route! { from("cron:c?schedule=0/3+10+*+*+*+?").stop() };
}
