//! Puts routes through the real macro. It calls rustc, so as to link what cargo has already built.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use serde_json::Value;
use subject::BoxError;

pub struct Program<'a> {
    pub path: PathBuf,
    /// Those that it holds, in its order.
    pub routes: Vec<&'a str>,
    /// The others, with the macro's errors.
    pub refused: BTreeMap<&'a str, Vec<String>>,
}

pub fn compile<'a>(mut routes: Vec<&'a str>, folder: &Path) -> Result<Program<'a>, BoxError> {
    let (path, mut refused) = (folder.join("routes"), BTreeMap::<_, Vec<_>>::new());
    // Expansion is enough to hear the macro, and listing dependencies stops there.
    let expanded = rustc(&routes, &path, &["--emit=dep-info", "--error-format=json"])?;
    for line in String::from_utf8(expanded.stderr)?.lines() {
        let error: Value = serde_json::from_str(line)?;
        let line = error["spans"][0]["line_start"].as_u64();
        // An error with a code is rustc's own, and fails the build below.
        if let (Some(line), Value::Null) = (line, &error["code"]) {
            let route = routes.get(usize::try_from(line)? - 1).ok_or_else(|| error.to_string())?;
            let message = error["message"].as_str().and_then(|text| text.lines().next());
            refused.entry(*route).or_default().extend(message.map(str::to_owned));
        }
    }
    routes.retain(|route| !refused.contains_key(route));
    let built = rustc(&routes, &path, &["--error-format=short"])?;
    if !built.status.success() {
        return Err(String::from_utf8(built.stderr)?.into());
    }
    Ok(Program { path, routes, refused })
}

/// One route to a line, so that an error's line names its route.
fn rustc(routes: &[&str], path: &Path, options: &[&str]) -> Result<Output, BoxError> {
    let (mut source, mut names) = (String::new(), String::new());
    for (index, route) in routes.iter().enumerate() {
        writeln!(source, "fn route_{index}() -> Route {{ route! {{ {route} }} }}")?;
        write!(names, "route_{index},")?;
    }
    writeln!(source, "use subject::*; fn main() {{ serve(&[{names}]) }}")?;
    fs::write(path.with_extension("rs"), source)?;
    let this = env::current_exe()?;
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "--cap-lints=allow", "-Cstrip=debuginfo"]).args(options);
    rustc.arg(format!("--extern=subject={}", this.with_file_name("libsubject.rlib").display()));
    rustc.arg("-L").arg(this.with_file_name("deps"));
    Ok(rustc.arg(path.with_extension("rs")).arg("-o").arg(path).output()?)
}
