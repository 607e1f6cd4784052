//! Text with `${..}` or `{{..}}`, given to an endpoint's builder.

use std::fs;

use camel_runtime::endpoint::{Cron, Direct, File, Log, Mock, Seda, Timer};
use camel_runtime::prelude::*;
use camel_runtime::template;
use support::{Running, start_faults, with_id};

fn names_in(folder: &tempfile::TempDir) -> Vec<String> {
    let files = fs::read_dir(folder).unwrap().map(|file| file.unwrap().file_name());
    let mut names: Vec<String> = files.map(|name| name.into_string().unwrap()).collect();
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    names
}

#[tokio::test]
async fn plain_text_with_markup_is_a_fault_that_names_the_cure() {
    let folder = tempfile::tempdir().unwrap();
    let files = || File::new(folder.path());
    for (route, markup) in [
        (route! { from("direct:in").to(files().file_name("${header.id}.txt")) }, "${header.id}"),
        (route! { from("direct:in").to(files().file_name("${date:now:yyyy}")) }, "${date:..}"),
        (route! { from("direct:in").to(File::new(folder.path().join("{{out}}"))) }, "{{out}}"),
        (route! { from(files().move_to("{{done:secret}}")) }, "{{done:..}}"),
        (route! { from(files().move_failed(String::from("${header.id}"))) }, "${header.id}"),
        (route! { from(files().include("{{glob}}")) }, "{{glob}}"),
        (route! { from(Cron::new("a").schedule("{{when}}")) }, "{{when}}"),
        (route! { from(Timer::new("{{name}}")) }, "{{name}}"),
        (route! { from(Seda::new("{{in.queue}}")) }, "{{in.queue}}"),
        (route! { from(Direct::new("${body}")) }, "${body}"),
        (route! { from("direct:in").to(Log::new("${routeId}")) }, "${routeId}"),
        (route! { from("direct:in").to(Mock::new("a-${ body }")) }, "${body}"),
    ] {
        let faults = start_faults([route]).await;
        let is_it = |fault: &String| {
            fault.contains(&format!("`{markup}` would not be filled in"))
                && fault.contains("`template!(")
        };
        assert!(matches!(faults.as_slice(), [only] if is_it(only)), "{markup}: {faults:?}");
    }
    assert_eq!(names_in(&folder), [""; 0]);
}

#[tokio::test]
async fn markup_that_is_meant_as_text_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let context = CamelContext::new();
    context.set_property("folder", folder.path().to_str().unwrap());
    context.set_property("name", "${a}{{b}}");
    let route = route! {
        from("direct:in")
            .to("file:{{folder}}?file_name=%24%7Bescaped%7D")
            .to("file:{{folder}}?file_name={{name}}.uri")
            .to(File::new(folder.path()).file_name(template!("{{name}}.built")))
            .to(File::new(folder.path()).file_name("{{a,b},c}${}$5{x}"))
    };
    Running::on(context, [route]).await.send(Message::new("a")).await.unwrap();
    let names = ["${a}{{b}}.built", "${a}{{b}}.uri", "${escaped}", "{{a,b},c}${}$5{x}"];
    assert_eq!(names_in(&folder), names);
}

#[tokio::test]
async fn a_template_is_filled_in_as_in_a_uri() {
    let folder = tempfile::tempdir().unwrap();
    let context = CamelContext::new();
    context.set_property("folder", folder.path().to_str().unwrap());
    let sink =
        File::new(template!("{{folder}}")).file_name(template!("{{kind:a&b?%}}-${header.id}.txt"));
    let running = Running::on(context, [route! { from("direct:in").to(sink) }]).await;
    for id in 1..=2 {
        running.send(with_id(id, "a")).await.unwrap();
    }
    assert_eq!(names_in(&folder), ["a&b?%-1.txt", "a&b?%-2.txt"]);
}

#[tokio::test]
async fn a_placeholder_that_repeats_the_scheme_is_a_fault_that_hides_its_value() {
    let context = CamelContext::new();
    context.set_property("folder", "file:private");
    context.add_route(route! { from("direct:in").to("file:{{folder}}/out") }).unwrap();
    let fault = context.start().await.unwrap_err().to_string();
    assert!(fault.contains("`{{folder}}` starts with the scheme again"), "{fault}");
    assert!(!fault.contains("private"), "{fault}");
}
