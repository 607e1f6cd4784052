use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use camel_runtime::endpoint::{File, IfExists, SortBy};
use camel_runtime::prelude::*;
use camel_runtime::{BodyStream, ErrorClass};
use support::{Latch, Running, bodies, start_faults, with_id};
use tempfile::TempDir;
use tokio::time::sleep;

const SECOND: Duration = Duration::from_secs(1);

/// Time is paused in these tests, and stands still while a file is being read or written.
struct Folder(TempDir);

impl Folder {
    fn with(names: &[&str]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for name in names {
            folder.write(name, name);
        }
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn files(&self) -> Vec<String> {
        fn walk(folder: &Path) -> Vec<PathBuf> {
            let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
            entries
                .flat_map(|entry| {
                    if entry.file_type().unwrap().is_dir() {
                        walk(&entry.path())
                    } else {
                        vec![entry.path()]
                    }
                })
                .collect()
        }
        let mut names: Vec<String> = walk(self.0.path())
            .iter()
            .map(|path| path.strip_prefix(self.0.path()).unwrap().display().to_string())
            .collect();
        names.sort();
        names
    }

    fn endpoint(&self) -> File {
        File::new(self.0.path())
    }

    async fn start(&self, route: Route) -> CamelContext {
        let context = CamelContext::new();
        context.set_property("folder", self.0.path().display());
        context.add_route(route).unwrap();
        context.start().await.unwrap();
        context
    }
}

async fn drain(source: File) -> Vec<String> {
    let (context, drained) = (CamelContext::new(), source.drained());
    context.add_route(route! { from(source).to("mock:out") }).unwrap();
    context.run_until(drained).await.unwrap().unwrap();
    bodies(&context.mock("out"))
}

#[tokio::test(start_paused = true)]
async fn a_source_takes_what_its_patterns_allow_in_order_and_moves_it() {
    let folder = Folder::with(&[
        "b.csv",
        "A.TSV",
        "c.txt",
        ".d.csv",
        "old-e.csv",
        "sub/f.csv",
        "skip/g.csv",
        "done/h.csv",
    ]);
    std::os::unix::fs::symlink(folder.path("c.txt"), folder.path("link.csv")).unwrap();
    let context = folder.start(route! {
        from("file:{{folder}}?include=*.{csv,tsv}&exclude=old-*,skip&recursive=true&move_to=done&max_body={{most:1KiB}}")
            .set_body("${header.CamelFileName} ${header.CamelFileNameOnly} ${header.CamelFileLength} ${body}")
            .to("mock:out")
    }).await;
    sleep(SECOND * 5).await;
    assert_eq!(
        bodies(&context.mock("out")),
        ["A.TSV A.TSV 5 A.TSV", "b.csv b.csv 5 b.csv", "sub/f.csv f.csv 9 sub/f.csv"]
    );
    assert_eq!(
        folder.files(),
        [
            ".d.csv",
            "c.txt",
            "done/A.TSV",
            "done/b.csv",
            "done/h.csv",
            "done/sub/f.csv",
            "link.csv",
            "old-e.csv",
            "skip/g.csv"
        ]
    );

    folder.write("b.csv", "again");
    sleep(SECOND * 5).await;
    assert_eq!(folder.read("done/b.csv"), "b.csv");
    assert_eq!(folder.files().iter().filter(|name| name.starts_with("done/b.csv")).count(), 2);
}

#[tokio::test(start_paused = true)]
async fn it_can_take_the_oldest_first_wait_for_a_marker_and_delete() {
    let folder = Folder::with(&["a", "a.ok", "b", "b.ok", "c", "sub/d", "sub/d.ok"]);
    fs::File::open(folder.path("b")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(
        drain(folder.endpoint().sort_by(SortBy::Modified).ready_suffix(".ok").delete(true)).await,
        ["b", "a"]
    );
    assert_eq!(folder.files(), ["c", "sub/d", "sub/d.ok"]);
}

#[tokio::test(start_paused = true)]
async fn a_file_that_is_still_being_written_arrives_once_and_whole() {
    let folder = Folder::with(&[]);
    let context = folder.start(route! { from("file:{{folder}}").to("mock:out") }).await;
    let mut file = fs::File::create(folder.path("a")).unwrap();
    for piece in ["one ", "two ", "three"] {
        file.write_all(piece.as_bytes()).unwrap();
        sleep(SECOND * 9 / 10).await;
    }
    sleep(SECOND * 5).await;
    assert_eq!(bodies(&context.mock("out")), ["one two three"]);
}

#[tokio::test(start_paused = true)]
async fn a_file_that_changes_while_its_exchange_runs_is_taken_again() {
    let (folder, work) = (Folder::with(&["a"]), Latch::closed());
    let context =
        folder.start(route! { from("file:{{folder}}").step(work.clone()).to("mock:out") }).await;
    sleep(SECOND * 5).await;
    folder.write("a", "longer now");
    work.open();
    sleep(SECOND * 5).await;
    assert_eq!(
        (bodies(&context.mock("out")), folder.files()),
        (vec!["longer now".to_owned()], vec![".done/a".to_owned()])
    );
}

#[tokio::test(start_paused = true)]
async fn a_failure_moves_a_file_aside_with_its_reason_and_an_outage_leaves_it() {
    let (folder, is_down) =
        (Folder::with(&["bad", "good", "too large"]), std::sync::atomic::AtomicBool::new(true));
    let context = folder.start(route! {
        from("file:{{folder}}?max_body=8B").validate("${body} != 'bad'")
            .process(move |_| if is_down.swap(false, std::sync::atomic::Ordering::SeqCst) { Err(CamelError::unavailable("db", "down").into()) } else { Ok(()) })
            .to("mock:out")
    }).await;
    sleep(SECOND * 10).await;
    assert_eq!(bodies(&context.mock("out")), ["good"]);
    assert_eq!(
        folder.files(),
        [
            ".done/good",
            ".failed/bad",
            ".failed/bad.error",
            ".failed/too large",
            ".failed/too large.error"
        ]
    );
    assert!(folder.read(".failed/too large.error").contains("more than 8 bytes"));
}

#[tokio::test(start_paused = true)]
async fn a_scan_that_fails_skips_nothing_for_good() {
    let folder = Folder::with(&["in/a", "in/b"]);
    let context = folder.start(route! { from("file:{{folder}}/in").to("mock:out") }).await;
    sleep(SECOND / 4).await;
    fs::rename(folder.path("in"), folder.path("away")).unwrap();
    sleep(SECOND * 5).await;
    fs::rename(folder.path("away"), folder.path("in")).unwrap();
    sleep(SECOND * 30).await;
    assert_eq!(bodies(&context.mock("out")), ["in/a", "in/b"]);
}

#[tokio::test(start_paused = true)]
async fn a_file_that_cannot_be_moved_is_not_taken_again_and_is_an_incident() {
    let folder = Folder::with(&["a"]);
    let source = folder.endpoint();
    let context = folder.start(route! { from(source.clone()).to("mock:out") }).await;
    fs::remove_dir(folder.path(".done")).unwrap();
    folder.write(".done", "in the way");
    assert!(
        source
            .drained()
            .await
            .unwrap_err()
            .to_string()
            .ends_with("1 files could not be read or moved")
    );
    sleep(SECOND * 30).await;
    assert_eq!(
        (context.mock("out").received().len(), context.incidents().failed_acknowledgements),
        (1, 1)
    );
    let problem = source_problem(&context).await.unwrap();
    assert!(problem.starts_with("cannot acknowledge: cannot move or delete `a`"), "{problem}");

    fs::remove_file(folder.path(".done")).unwrap();
    sleep(SECOND * 5).await;
    assert_eq!(folder.files(), [".done/a"]);
    assert_eq!(context.mock("out").received().len(), 1);
    assert_eq!(source_problem(&context).await, None);
    source.drained().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_file_that_stop_cancels_or_has_not_reached_stays_for_the_next_start() {
    let folder = Folder::with(&["a", "b", "c"]);
    let context = folder.start(route! { from("file:{{folder}}").step(Latch::closed()) }).await;
    sleep(SECOND * 5).await;
    context.stop().await.unwrap_err();
    assert_eq!(drain(folder.endpoint()).await, ["a", "b", "c"]);
}

/// The other processes are this test, run again.
#[tokio::test(flavor = "multi_thread")]
async fn processes_on_one_folder_never_take_the_same_file() {
    const FOLDER: &str = "FILES_TEST_FOLDER";
    if let Some(folder) = std::env::var_os(FOLDER).map(PathBuf::from) {
        let (source, context) =
            (File::new(folder.join("in")).poll(SECOND / 100), CamelContext::new());
        let (log, drained) =
            (File::new(folder).file_name("log").if_exists(IfExists::Append), source.drained());
        context.add_route(route! { from(source).threads(4).to(log) }).unwrap();
        return context.run_until(drained).await.unwrap().unwrap();
    }
    let folder = Folder::with(&[]);
    (0..300).for_each(|number| folder.write(&format!("in/{number}"), &format!("{number}\n")));
    let spawn = |_| {
        let mut command = std::process::Command::new(std::env::current_exe().unwrap());
        command
            .arg("processes_on_one_folder")
            .env(FOLDER, folder.0.path())
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap()
    };
    for mut child in [1, 2, 3].map(spawn) {
        assert!(child.wait().unwrap().success());
    }
    let mut taken: Vec<u32> =
        folder.read("log").lines().map(|line| line.parse().unwrap()).collect();
    taken.sort_unstable();
    assert!(taken.into_iter().eq(0..300));
}

fn streamed(text: &'static str) -> Message {
    Message::new(BodyStream::reopening(move || async move { Ok(text.as_bytes()) }, 0))
}

#[tokio::test]
async fn the_rule_for_an_existing_file_holds_for_bytes_and_streams() {
    let rules = [
        (IfExists::Overwrite, "new", true),
        (IfExists::Append, "anew", true),
        (IfExists::Fail, "a", false),
        (IfExists::Ignore, "a", true),
    ];
    for (rule, expected, succeeds) in rules {
        for message in [Message::new("new"), streamed("new")] {
            let folder = Folder::with(&["a"]);
            let running = Running::route(
                route! { from("direct:in").to(folder.endpoint().file_name("a").if_exists(rule)) },
            )
            .await;
            assert_eq!(running.send(message.clone()).await.is_ok(), succeeds);
            assert_eq!(
                (folder.read("a"), folder.files()),
                (expected.to_owned(), vec!["a".to_owned()])
            );
            fs::remove_file(folder.path("a")).unwrap();
            running.send(message).await.unwrap();
            assert_eq!(folder.read("a"), "new");
        }
    }
}

async fn writing_by_id(folder: &Folder) -> Running {
    let context = CamelContext::new();
    context.set_property("folder", folder.path("out").display());
    Running::on(context, [route! { from("direct:in").to("file:{{folder}}?file_name=${header.id}&if_exists=append") }]).await
}

#[tokio::test]
async fn a_name_from_a_message_cannot_leave_the_folder() {
    let folder = Folder::with(&["outside/secret"]);
    let running = writing_by_id(&folder).await;
    std::os::unix::fs::symlink(folder.path("outside"), folder.path("out/door")).unwrap();
    std::os::unix::fs::symlink(folder.path("outside/secret"), folder.path("out/window")).unwrap();
    let (absolute, long, deep) =
        (folder.path("outside/new").display().to_string(), "x".repeat(256), "a/".repeat(33) + "a");
    for name in [
        "../x",
        "a/../../x",
        &absolute,
        "..\\x",
        "a\\b",
        "\u{fffd}\\x2E\u{fffd}\\x2E/\u{fffd}\\xFC",
        "door\u{fffd}\\x2F\u{fffd}\\xFC",
        "a\u{fffd}\\x5Cb",
        "a\u{fffd}\\xF",
        ".",
        "a/",
        "a\0b",
        "a\nb",
        ".camel-x.tmp",
        "",
        &long,
        &deep,
        "door/new",
        "window",
    ] {
        let error = running.send(with_id(name, "x")).await.unwrap_err();
        assert!(
            matches!(error, CamelError::InvalidMessage(_) | CamelError::Endpoint(_)),
            "{name:?}: {error:?}"
        );
    }
    running.send(with_id("2026/März 1:2.txt", "x")).await.unwrap();
    assert_eq!(
        folder.files(),
        ["out/2026/März 1:2.txt", "out/door", "out/window", "outside/secret"]
    );
    assert_eq!(folder.read("outside/secret"), "outside/secret");
}

#[tokio::test]
async fn a_dead_letter_with_no_good_name_is_named_by_its_id() {
    let (folder, context) = (Folder::with(&[]), CamelContext::new());
    context.set_property("folder", folder.0.path().display());
    let route = route! { from("direct:in").dead_letter("file:{{folder}}?file_name=${header.id}").fail("no") };
    Running::on(context, [route]).await.send(with_id("../x", "kept")).await.unwrap();
    assert_eq!(folder.read(&folder.files()[0]), "kept");
}

#[tokio::test(start_paused = true)]
async fn a_write_that_is_cancelled_leaves_nothing() {
    let folder = Folder::with(&[]);
    let running = Running::route(
        route! { from("direct:in").timeout("5s") { .to(folder.endpoint().file_name("a")) } },
    )
    .await;
    let half = || async {
        let (reader, mut writer) = tokio::io::duplex(64);
        tokio::io::AsyncWriteExt::write_all(&mut writer, b"half").await?;
        tokio::spawn(async move { (sleep(SECOND * 60).await, writer) });
        Ok(reader)
    };
    let error = running.send(Message::new(BodyStream::reopening(half, 0))).await.unwrap_err();
    assert!(matches!(error, CamelError::TimedOut(_)));
    assert_eq!(folder.files(), [""; 0]);
}

/// The note is a stored format: what a killed process of any version left must be mended.
#[tokio::test]
async fn what_a_killed_writer_left_is_cut_back_or_deleted() {
    const NOTE: &str =
        "out/.camel-ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb.append";
    for (left, expected) in [("one\ntw", "one\nnext\n"), ("one\ntwo\n", "one\ntwo\nnext\n")] {
        let folder = Folder::with(&["out/.camel-abc.tmp"]);
        folder.write("out/a", left);
        let identity =
            std::os::unix::fs::MetadataExt::ino(&folder.path("out/a").metadata().unwrap());
        folder.write(NOTE, &format!("{identity} 4 8\n"));
        writing_by_id(&folder).await.send(with_id("a", "next\n")).await.unwrap();
        assert_eq!(
            (folder.read("out/a"), folder.files()),
            (expected.to_owned(), vec!["out/a".to_owned()])
        );
    }
}

#[tokio::test]
#[allow(deprecated, reason = "the test needs no step in the block")]
async fn start_refuses_what_could_not_work() {
    let folder = Folder::with(&["a"]);
    let faults = start_faults([
        route! { from(File::new(folder.path("a"))).stop() },
        route! { from(folder.endpoint().move_to(".")).stop() },
        route! { from(folder.endpoint().include("[a")).stop() },
        route! { from("direct:in").to(folder.endpoint().file_name("../a")) },
        route! { from(folder.endpoint().prefetch(5)).aggregate("all", completion_size = 6) {} },
    ])
    .await;
    let expected = [
        "cannot use the folder of `file:",
        "own folder",
        "`include`",
        "`file_name`",
        "`prefetch` of 5",
    ];
    assert!(
        faults.len() == 5 && faults.iter().zip(expected).all(|(fault, part)| fault.contains(part)),
        "{faults:#?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_file_outlives_its_exchange_in_whatever_keeps_its_body() {
    let (folder, work) = (Folder::with(&["a"]), Latch::closed());
    let context = CamelContext::new();
    context.add_route(route! { from("direct:tap").step(work.clone()).to("mock:out") }).unwrap();
    context.add_route(route! {
        from(folder.endpoint().delete(true)).multicast() { .wire_tap("direct:tap").claim_check(Set, "kept") }
    }).unwrap();
    context.start().await.unwrap();
    sleep(SECOND * 5).await;
    work.open();
    context.stop().await.unwrap();
    let kept = context.claim_check_repository("memory").unwrap().get("kept").await.unwrap();
    assert_eq!(
        (folder.files().len(), support::text(&kept), bodies(&context.mock("out"))),
        (0, "a".to_owned(), vec!["a".to_owned()])
    );
}

#[tokio::test(start_paused = true)]
async fn start_refuses_a_glob_that_would_match_everything_or_nothing() {
    let folder = Folder::with(&[]);
    for globs in ["*.csv,", "", "old/", "/a.csv", "./a.csv"] {
        let faults = start_faults([route! { from(folder.endpoint().exclude(globs)).stop() }]).await;
        assert!(faults.concat().contains("`exclude`"), "{globs}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_file_with_the_longest_name_is_moved_beside_its_namesake_and_has_its_reason() {
    let (name, folder) = ("é".repeat(127), Folder::with(&[]));
    let _context = folder.start(route! { from("file:{{folder}}").fail("no") }).await;
    for _ in 0..2 {
        folder.write(&name, "x");
        sleep(SECOND * 5).await;
    }
    let files = folder.files();
    assert!(files.len() == 4 && files.iter().all(|name| name.starts_with(".failed/")), "{files:?}");
}

async fn source_problem(context: &CamelContext) -> Option<String> {
    context.health().await.checks.remove(0).problem
}

/// The name and content of each file, in order, but for the reasons of failures.
fn raw_files(folder: &Path) -> Vec<(Vec<u8>, Vec<u8>)> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let mut files: Vec<_> = entries
        .map(|entry| (entry.file_name().into_vec(), fs::read(entry.path()).unwrap()))
        .filter(|(name, _)| !name.ends_with(b".error"))
        .collect();
    files.sort();
    files
}

#[cfg(target_os = "linux")]
#[tokio::test(start_paused = true)]
async fn names_that_are_not_utf8_stay_apart_in_headers_in_copies_and_when_moved() {
    let names: [(&[u8], &str); 7] = [
        (b"M%FCller.csv", "M%FCller.csv"),
        ("Müller.csv".as_bytes(), "Müller.csv"),
        ("M\u{fffd}ller.csv".as_bytes(), "M\u{fffd}ller.csv"),
        (b"M\xF6ller.csv", "M\u{fffd}\\xF6ller.csv"),
        (b"M\xFCller.csv", "M\u{fffd}\\xFCller.csv"),
        // In Shift JIS the second byte of a character can be that of a backslash.
        (b"\x95\\.csv", "\u{fffd}\\x95\u{fffd}\\x5C.csv"),
        (&[0xE0; 255], &"\u{fffd}\\xE0".repeat(255)),
    ];
    let subfolder = OsStr::from_bytes(b"K\xF6ln");
    for (fails, moved_to) in [(false, "in/.done"), (true, "in/.failed")] {
        let folder = Folder::with(&[]);
        let inbox = folder.path("in").join(subfolder);
        fs::create_dir_all(&inbox).unwrap();
        for (name, _) in names {
            fs::write(inbox.join(OsStr::from_bytes(name)), name).unwrap();
        }
        let originals = raw_files(&inbox);
        let context = folder
            .start(route! {
                from("file:{{folder}}/in?recursive=true")
                    .to("file:{{folder}}/out?file_name=${header.CamelFileName}")
                    .set_body("${header.CamelFileName} ${header.CamelFileNameOnly}")
                    .to("mock:out")
                    .process(move |_| if fails { Err("no".into()) } else { Ok(()) })
            })
            .await;
        sleep(SECOND * 5).await;
        let headers = names.map(|(_, name)| format!("K\u{fffd}\\xF6ln/{name} {name}"));
        assert_eq!(bodies(&context.mock("out")), headers);
        assert_eq!(raw_files(&folder.path("out").join(subfolder)), originals);
        assert_eq!(raw_files(&folder.path(moved_to).join(subfolder)), originals);
        let reason = OsStr::from_bytes(&[&[0xE0; 249][..], b".error"].concat()).to_owned();
        assert_eq!(folder.path(moved_to).join(subfolder).join(reason).exists(), fails);
    }
}

#[tokio::test(start_paused = true)]
async fn a_folder_that_is_away_is_an_outage_before_a_file_is_read_and_after() {
    let folder = Folder::with(&["in/read", "in/unread"]);
    let work = Latch::closed();
    let context = folder
        .start(route! {
            from("file:{{folder}}/in").threads(2).dead_letter("mock:dead")
                .filter("${header.CamelFileName} == 'read'") { .to("mock:out") }
                .step(work.clone())
                .filter("${header.CamelFileName} == 'unread'") { .to("mock:out") }
        })
        .await;
    work.reached_by(2).await;
    fs::rename(folder.path("in"), folder.path("away")).unwrap();
    work.open();
    sleep(SECOND * 5).await;
    assert!(source_problem(&context).await.unwrap().contains("No such file or directory"));

    fs::rename(folder.path("away"), folder.path("in")).unwrap();
    sleep(SECOND * 5).await;
    assert_eq!(bodies(&context.mock("out")), ["in/read", "in/unread"]);
    assert_eq!(folder.files(), ["in/.done/read", "in/.done/unread"]);
    assert_eq!(source_problem(&context).await, None);
}

#[tokio::test(start_paused = true)]
async fn a_file_that_changes_or_goes_before_it_is_read_is_no_dead_letter_and_holds_up_no_key() {
    let folder = Folder::with(&["a", "b", "c"]);
    let work = Latch::closed();
    let context = folder
        .start(route! {
            from("file:{{folder}}").threads(3, ordered_by = header("CamelFileLength"))
                .dead_letter("log:dead").step(work.clone()).to("mock:out")
        })
        .await;
    sleep(SECOND * 5).await;
    folder.write("a", "changed");
    fs::remove_file(folder.path("b")).unwrap();
    let logs = support::Logs::capture();
    work.open();
    sleep(SECOND * 30).await;
    assert_eq!(bodies(&context.mock("out")), ["c", "changed"]);
    assert_eq!(logs.lines_with("dead"), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn the_backlog_of_a_route_that_has_stalled_keeps_growing() {
    let folder = Folder::with(&["a", "b", "c"]);
    let work = Latch::closed();
    let context =
        folder.start(route! { from("file:{{folder}}?prefetch=1").step(work.clone()) }).await;
    let backlog = async || {
        let backlog = context.health().await.checks.remove(0).backlog.unwrap();
        (backlog.depth, backlog.oldest_unsettled.as_secs())
    };
    work.reached_by(1).await;
    folder.write("d", "d");
    sleep(SECOND * 59).await;
    assert_eq!(backlog().await, (Some(4), 60));
    work.open();
    sleep(SECOND * 5).await;
    assert_eq!(backlog().await, (Some(0), 0));
}

#[tokio::test]
async fn a_sink_makes_its_folder_again_and_has_an_outage_while_it_cannot() {
    for rule in [IfExists::Overwrite, IfExists::Append] {
        for message in [Message::new("new"), streamed("new")] {
            let folder = Folder::with(&[]);
            let sink = File::new(folder.path("data/out")).file_name("sub/a").if_exists(rule);
            let running = Running::route(route! { from("direct:in").to(sink) }).await;
            for blocked in ["data/out", "data"] {
                fs::remove_dir_all(folder.path(blocked)).unwrap();
                folder.write(blocked, "in the way");
                let error = running.send(message.clone()).await.unwrap_err();
                assert_eq!(error.class(), ErrorClass::Outage, "{error:?}");
                fs::remove_file(folder.path(blocked)).unwrap();
                running.send(message.clone()).await.unwrap();
                assert_eq!(folder.read("data/out/sub/a"), "new");
            }
        }
    }
}
