use std::io::{self, Cursor, Write};
use std::path::Path;
use std::sync::Arc;

use camel_runtime::tokio;
use parking_lot::Mutex;

use crate::input::MAX_LINE;
use crate::output::Output;
use crate::progress::{Progress, Tally};
use crate::{SAMPLE, in_memory, run, run_on_files};

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Vec<u8>>>);

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Shared {
    fn text(&self) -> String {
        String::from_utf8(self.0.lock().clone()).unwrap()
    }
}

fn sorted_lines(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

/// The output's lines, the screen and the tally.
async fn inbox(input: impl Into<Vec<u8>>, is_terminal: bool) -> (Vec<String>, String, Tally) {
    let (output, screen) = (Shared::default(), Shared::default());
    let progress = Arc::new(Progress::new(screen.clone(), is_terminal));
    run(Cursor::new(input.into()), Output::new(output.clone(), &progress), in_memory(), &progress)
        .await
        .unwrap();
    let tally = progress.finish();
    (sorted_lines(&output.text()), screen.text(), tally)
}

#[tokio::test(flavor = "multi_thread")]
async fn each_distinct_delivery_is_written_once_however_the_file_was_saved() {
    let mut distinct = sorted_lines(SAMPLE);
    distinct.dedup();
    let tally = Tally { read: 5, written: 3, duplicates: 2, rejected: 0, kinds_of_event: 3 };
    for input in [
        SAMPLE.to_owned(),
        format!("\u{feff}{SAMPLE}"),
        SAMPLE.replace('\n', "\r\n"),
        SAMPLE.replace('\n', "\n \r\n\n"),
        SAMPLE.trim_end().to_owned(),
    ] {
        assert_eq!(inbox(input, false).await, (distinct.clone(), String::new(), tally));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_line_is_reported_by_its_number_and_the_rest_go_on() {
    let good = r#"{"delivery":7,"event":"a","payload":null}"#;
    let long = "x".repeat(MAX_LINE + 5);
    let lines =
        ["{oops", "", r#"{"event":"a"}"#, r#"["d","e",{}]"#, r#"{"delivery":""}"#, &long, good];
    let (written, screen, tally) = inbox(lines.join("\n"), false).await;
    assert_eq!(written, [good]);
    let numbers: Vec<&str> = screen.lines().filter_map(|line| line.split(':').next()).collect();
    assert_eq!(numbers, ["line 1", "line 3", "line 4", "line 5", "line 6"]);
    assert_eq!(tally.rejected, 5);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_terminal_sees_progress_and_is_left_clean() {
    let (_, screen, _) = inbox(SAMPLE, true).await;
    assert!(screen.contains("1 read") && screen.ends_with("\r\x1b[K"), "{screen:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_output_that_is_full_is_an_error() {
    let progress = Arc::new(Progress::new(io::sink(), false));
    let error = run(
        SAMPLE.as_bytes(),
        Output::new(Cursor::new([0; 10]), &progress),
        in_memory(),
        &progress,
    )
    .await
    .unwrap_err();
    assert!(error.to_string().starts_with("cannot write the output"), "{error}");
}

async fn on_files(folder: &Path, [input, output, store]: [&str; 3]) -> Result<(), String> {
    let (progress, store) = (
        Arc::new(Progress::new(io::sink(), false)),
        Some(folder.join(store)).filter(|_| !store.is_empty()),
    );
    run_on_files(&folder.join(input), &folder.join(output), store.as_deref(), &progress)
        .await
        .map_err(|error| error.to_string())
}

#[tokio::test(flavor = "multi_thread")]
async fn no_file_can_be_two_things() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in"), SAMPLE).unwrap();
    for (names, reason) in [
        (["in", "in", ""], "both"),
        #[cfg(feature = "store")]
        (["in", "out", "out"], "both"),
        #[cfg(feature = "store")]
        (["in", "out", "in"], "not a store"),
        (["in", "./in", ""], "both"),
    ] {
        assert!(on_files(folder.path(), names).await.unwrap_err().contains(reason));
    }
    assert_eq!(std::fs::read_to_string(folder.path().join("in")).unwrap(), SAMPLE);
}

#[cfg(not(feature = "store"))]
#[tokio::test(flavor = "multi_thread")]
async fn a_build_with_no_store_names_the_feature_and_leaves_the_output_alone() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in"), SAMPLE).unwrap();
    std::fs::write(folder.path().join("out"), "earlier").unwrap();
    let error = on_files(folder.path(), ["in", "out", "store"]).await.unwrap_err();
    assert!(error.contains("--features store"), "{error}");
    assert_eq!(std::fs::read_to_string(folder.path().join("out")).unwrap(), "earlier");
}

#[cfg(feature = "store")]
#[tokio::test(flavor = "multi_thread")]
async fn with_a_store_a_second_run_adds_nothing_and_only_a_torn_line_is_cut() {
    for (before, kept) in [
        ("", 0),
        ("{\"deli", 0),
        ("{}\n{\"delivery\":1,\"ev", 1),
        ("{\"delivery\":1}", 1),
        ("notes", 1),
    ] {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("in"), SAMPLE).unwrap();
        std::fs::write(folder.path().join("out"), before).unwrap();
        for _ in 0..2 {
            on_files(folder.path(), ["in", "out", "store"]).await.unwrap();
            let written = std::fs::read_to_string(folder.path().join("out")).unwrap();
            assert_eq!(
                written.lines().filter(|line| SAMPLE.lines().any(|sent| sent == *line)).count(),
                3,
                "{written}"
            );
            assert_eq!(written.lines().count(), 3 + kept);
        }
    }
}

#[cfg(feature = "store")]
#[tokio::test(flavor = "multi_thread")]
async fn after_kills_the_next_run_finishes_the_job() {
    const NAMES: [&str; 3] = ["in", "out", "store"];
    const KILLS: usize = 3;
    if let Some(folder) = std::env::var_os("INBOX_TO_KILL") {
        return on_files(folder.as_ref(), NAMES).await.unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let line = |id: usize| {
        format!(r#"{{"delivery":{id},"event":"a","payload":"{}"}}"#, "x".repeat(id % 7 * 3000))
    };
    let sent = (0..1500).map(line).collect::<Vec<_>>().join("\n");
    std::fs::write(folder.path().join("in"), &sent).unwrap();
    let length = || std::fs::metadata(folder.path().join("out")).map_or(0, |file| file.len());
    for kill in 1..=KILLS {
        let mut this_test = std::process::Command::new(std::env::current_exe().unwrap());
        let mut process =
            this_test.arg("after_kills").env("INBOX_TO_KILL", folder.path()).spawn().unwrap();
        while length() < kill as u64 * 2_000_000 {
            assert!(process.try_wait().unwrap().is_none());
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        }
        process.kill().unwrap();
        process.wait().unwrap();
    }
    on_files(folder.path(), NAMES).await.unwrap();
    let mut written = sorted_lines(&std::fs::read_to_string(folder.path().join("out")).unwrap());
    assert!(written.len() <= 1500 + KILLS * 10);
    written.dedup();
    assert!(written == sorted_lines(&sent));
}
