//! An endpoint that cannot serve its step: `enrich` with no reply, and a folder whose globs are
//! regexes.

use super::reads::Uri;
use crate::check::finding::Finding;
use crate::tree::{Setting, Step};

pub(super) fn no_reply(step: &Step) -> Option<Finding> {
    let uri = Uri::of(step).filter(|uri| step.spec.name == "enrich" && uri.is_one_way())?;
    let replaces_file = uri.option("file_name").is_some()
        && matches!(uri.option("if_exists"), None | Some(Setting::Word(_, "Overwrite")));
    let message = match uri.spec.scheme {
        "file" if replaces_file => {
            "`enrich` does not read this file: it overwrites the file with the message, and gets the message back. To read it, use `poll_enrich`".to_owned()
        }
        "file" => {
            "`enrich` does not read a file: it writes the message into this folder, and gets the message back. To read one, use `poll_enrich`".to_owned()
        }
        "s3" => {
            "`enrich` does not read an object: it writes the message to this key, over any object that is there, and gets the message back. To read it, use `poll_enrich`".to_owned()
        }
        scheme if uri.spec.has_reply_addresses() => format!(
            "a send to `{scheme}:` waits for no reply, so `enrich` gets back the message that it sent. Use `.request(..)`, or enrich from a `direct:` route that does; only to send, use `.to(..)`"
        ),
        scheme => format!(
            "`{scheme}:` never replies, so `enrich` gets back the message that it sent. Enrich from a `direct:` route or an HTTP service; only to send, use `.to(..)`"
        ),
    };
    Some(Finding { span: uri.span, name: "no_reply", message })
}

pub(super) fn regex_for_glob(step: &Step) -> Option<Finding> {
    let source = Uri::of(step)?;
    let option = ["include", "exclude"].into_iter().find(
        |option| matches!(source.option(option), Some(Setting::Text(globs)) if is_regex(globs)),
    )?;
    let message = format!(
        "`{option}` takes globs, so this regex would not match the files that it means. Write `*` for any text, `[0-9]` for a digit and `{{a,b}}` for a choice, as in `report-*.csv`"
    );
    Some(Finding { span: source.span, name: "plain_text", message })
}

/// `.*` alone proves nothing, since `report.*` is a good glob.
fn is_regex(globs: &str) -> bool {
    const SIGNS: [&str; 6] = [
        r"^\^|\$$|\(.*\|.*\)",
        r"\\[dw]([^a-zA-Z]|$)",
        r"\]\{[0-9]+\}",
        r"[.\]]\+($|[.\\]|\[\.\])",
        r"\.\*\[\.\]",
        r"[^*][-_]\.\*\.",
    ];
    regex::Regex::new(&SIGNS.join("|")).is_ok_and(|signs| signs.is_match(globs))
}
