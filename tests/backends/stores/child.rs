//! Runs the calling test again in a child process, with limits or rights that the others must not have.
//!
//! Each function returns true in the child. In the parent it returns false once the child has passed.

use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;

use tempfile::TempDir;

const IS_CHILD: &str = "CAMEL_TEST_IS_CHILD";
const NOBODY: u32 = 65534;

/// Root ignores the modes of files, so its child is another user. Anyone else needs no child.
pub fn is_ordinary_user() -> bool {
    let home = TempDir::new().unwrap();
    if home.path().metadata().unwrap().uid() != 0 {
        return true;
    }
    chown(&home, Some(NOBODY), Some(NOBODY)).unwrap();
    // The other user may have no right to the folders above this program.
    let mut command = Command::new("/proc/self/exe");
    run(command.uid(NOBODY).gid(NOBODY).env("TMPDIR", home.path()).current_dir(&home));
    false
}

/// `limit` is an option of `ulimit`, with its value.
pub fn is_limited_to(limit: &str) -> bool {
    if std::env::var_os(IS_CHILD).is_some() {
        return true;
    }
    let script = format!(r#"trap '' XFSZ; ulimit {limit} && exec "$@""#);
    run(Command::new("sh").args(["-c", &script, "sh"]).arg(std::env::current_exe().unwrap()));
    false
}

fn run(command: &mut Command) {
    let test = std::thread::current().name().unwrap().to_owned();
    let ended = command.args(["--exact", &test]).env(IS_CHILD, "1").output().unwrap();
    let said = [ended.stdout, ended.stderr].concat();
    let said = String::from_utf8_lossy(&said);
    assert!(ended.status.success() && said.contains(" 1 passed"), "{said}");
}

/// Opens files until the process may open no more. Use it only under a limit.
pub fn use_up_descriptors() -> Vec<std::fs::File> {
    std::iter::from_fn(|| std::fs::File::open("/dev/null").ok()).collect()
}
