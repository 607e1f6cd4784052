//! File names, globs and keys.

/// Checks a comma-separated list of globs, split as the runtime splits it.
#[cfg(feature = "file")]
pub(crate) fn check_globs(list: &str) -> Result<(), String> {
    if list.contains(".*") && list.contains(['\\', '^', '$']) || list.starts_with(".*") {
        return Err("expected globs such as `*.csv`, not a regex".to_owned());
    }
    let mut depth = 0;
    let is_separator = |character: char| {
        depth += i32::from("{[".contains(character)) - i32::from("}]".contains(character));
        character == ',' && depth == 0
    };
    list.split(is_separator).try_for_each(|glob| match globset::Glob::new(glob.trim()) {
        Ok(_) if glob.trim().is_empty() => Err("expected globs such as `*.csv,*.tsv`".to_owned()),
        parsed => parsed.map(drop).map_err(|error| error.kind().to_string()),
    })
}

pub(crate) fn check_file_name(name: &str) -> Result<(), String> {
    let is_invalid = |part: &str| part.is_empty() || part.starts_with('.') || part.contains('\\');
    if name.split('/').any(is_invalid) {
        return Err(
            "expected a path within the folder, with no part that is empty or starts with a dot"
                .to_owned(),
        );
    }
    Ok(())
}

pub(crate) fn check_object_key(key: &str) -> Result<(), String> {
    if key.split('/').any(|part| matches!(part, "" | "." | "..")) {
        return Err("expected a key with no part that is empty, `.` or `..`".to_owned());
    }
    Ok(())
}

pub(crate) fn check_object_folder(folder: &str) -> Result<(), String> {
    check_object_key(folder.strip_suffix('/').unwrap_or(folder))
        .map_err(|_| "expected a folder of the bucket, such as `in/orders`".to_owned())
}

pub(crate) fn check_any_text(text: &str) -> Result<(), String> {
    if text.trim().is_empty() { Err("expected some text".to_owned()) } else { Ok(()) }
}

pub(crate) fn check_reply_addresses(list: &str) -> Result<(), String> {
    let is_invalid =
        |name: &str| name.is_empty() || name.strip_suffix('*').unwrap_or(name).contains('*');
    if list.split(',').map(str::trim).any(is_invalid) {
        return Err("expected names with commas between, as in `quotes.reply,answers.*`; a `*` may only end a name".to_owned());
    }
    Ok(())
}

pub(crate) fn check_routing_key(key: &str) -> Result<(), String> {
    if key.len() > 255 { Err("expected at most 255 bytes".to_owned()) } else { Ok(()) }
}
