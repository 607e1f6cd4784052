use std::io::{self, Cursor, Write};
use std::sync::Arc;

use camel_runtime::tokio;
use parking_lot::Mutex;

use crate::input::LONGEST_LINE;
use crate::progress::{Progress, Tally};
use crate::{SAMPLE, open, run};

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
    run(Cursor::new(input.into()), output.clone(), &progress).await.unwrap();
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
    let long = "x".repeat(LONGEST_LINE + 5);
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
    let error = run(SAMPLE.as_bytes(), Cursor::new([0; 10]), &progress).await.unwrap_err();
    assert!(error.to_string().starts_with("cannot write the output"), "{error}");
}

#[test]
fn the_input_is_never_emptied() {
    let path = std::env::temp_dir().join(format!("inbox-{}.jsonl", std::process::id()));
    std::fs::write(&path, SAMPLE).unwrap();
    assert!(open(&path, &path).unwrap_err().contains("both the input and the output"));
    assert_eq!(std::fs::read_to_string(&path).unwrap(), SAMPLE);
    std::fs::remove_file(path).unwrap();
}
