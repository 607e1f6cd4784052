use camel_runtime::prelude::*;

fn main() {
    let _ = route! { from("file:").stop() };
    let _ = route! { from("file:in/${header.day}").stop() };
    let _ = route! { from("file:in?include=.*csv&exclude=[a&max_body=5").stop() };
    let _ = route! { from("file:in?delete=true&move_to=done").stop() };
    let _ = route! { from("file:in?noop=true&file_name=a").stop() };
    let _ = route! { from("direct:in").to("file:out?fileName=${header.id}&fileExist=Append") };
    let _ = route! { from("direct:in").to("file:out?file_name=../${header.id}") };
    let _ = route! { from("direct:in").to("file:out?if_exists=append") };
}
