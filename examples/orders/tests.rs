use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use camel_runtime::endpoint::File;
use camel_runtime::prelude::*;

use crate::route::{ORDERS, REJECTED, Tally, run};

async fn run_in(folder: &Path) -> Result<std::sync::Arc<Tally>, BoxError> {
    run(File::new(folder).stable_for(Duration::ZERO), &folder.join("out")).await
}

#[tokio::test]
async fn each_order_is_written_once_and_bad_rows_and_files_are_set_aside() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, read) =
        (folder.path(), |name: &str| fs::read_to_string(folder.path().join(name)).unwrap());
    fs::write(folder.join("a.csv"), include_str!("sample/march.csv")).unwrap();
    fs::write(
        folder.join("b.CSV"),
        "\u{feff}April\r\nAmount; Order ID ;customer\r\n1;A-2;x\r\n2;;x\r\n3;B-1;Zoë",
    )
    .unwrap();
    fs::write(folder.join("c.csv"), "id,total\n1,2\n").unwrap();
    let tally = run_in(folder).await.unwrap();

    let counts = [&tally.written, &tally.duplicates, &tally.rejected, &tally.failed_files];
    assert_eq!(counts.map(|count| count.load(Relaxed)), [4, 2, 2, 1]);
    let orders = r#"{"order_id":"A-1","customer":"Harbour Cafe","amount":120.50}
{"order_id":"A-2","customer":"Mill, Lane & Co","amount":75}
{"order_id":"A-4","customer":"North Depot","amount":9.99}
{"order_id":"B-1","customer":"Zoë","amount":3}
"#;
    assert_eq!(read(&format!("out/{ORDERS}")), orders);
    let rejected = read(&format!("out/{REJECTED}"));
    assert!(
        rejected.starts_with(r#"{"file":"a.csv","line":5,"reason":"line 5: `amount` is `a lot`"#),
        "{rejected}"
    );
    assert!(rejected.contains(r#""line":4,"reason":"`order_id` is empty""#), "{rejected}");
    assert!(read(".failed/c.csv.error").contains("no header with `order_id`"));

    fs::rename(folder.join(".done/a.csv"), folder.join("a.csv")).unwrap();
    run_in(folder).await.unwrap();
    assert_eq!(read(&format!("out/{ORDERS}")), orders);
}

#[tokio::test]
async fn an_output_that_cannot_be_written_ends_the_run_and_keeps_the_input() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.csv"), include_str!("sample/march.csv")).unwrap();
    fs::create_dir_all(folder.path().join("out").join(REJECTED)).unwrap();
    assert_eq!(run_in(folder.path()).await.err().unwrap().to_string(), "cannot write the output");
    assert!(folder.path().join("a.csv").exists());
}

/// The process that is killed is this test, run again.
#[tokio::test(flavor = "multi_thread")]
async fn a_run_that_is_killed_is_finished_by_the_next() {
    const FOLDER: &str = "ORDERS_TEST_FOLDER";
    const ROWS: u64 = 100_000;
    if let Some(folder) = std::env::var_os(FOLDER) {
        run_in(folder.as_ref()).await.unwrap();
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let (mut rows, mut expected) = ("order_id,customer,amount\n".to_owned(), String::new());
    for id in 0..ROWS {
        writeln!(rows, "{id},shop,1\n{},shop,1", id / 2).unwrap();
        writeln!(expected, r#"{{"order_id":"{id}","customer":"shop","amount":1}}"#).unwrap();
    }
    fs::write(folder.path().join("a.csv"), rows).unwrap();
    let output = folder.path().join("out").join(ORDERS);
    let written = || fs::metadata(&output).map_or(0, |output| output.len());
    for _ in 0..3 {
        let mut child = Command::new(std::env::current_exe().unwrap())
            .arg("a_run_that_is_killed")
            .env(FOLDER, folder.path())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let before = written();
        while written() <= before {
            assert!(child.try_wait().unwrap().is_none(), "the run ended before it was killed");
            std::thread::yield_now();
        }
        child.kill().unwrap();
        child.wait().unwrap();
    }
    run_in(folder.path()).await.unwrap();
    assert!(fs::read_to_string(&output).unwrap() == expected);
    assert!(folder.path().join(".done/a.csv").exists());
}
