#!/usr/bin/env python3
"""Asks rust-analyzer about every step and option in the compatibility programs.

In at least one of its uses, each must show documentation on hover, and go to its definition in camel-runtime.
In a closure over a typed body, the fields must be offered and must show their types.
It needs `rustup component add rust-analyzer rust-src`.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
CRATE = ROOT / "target" / "hover"
MANIFEST = """[package]
name = "hover"
edition = "2024"
[workspace]
[dependencies]
camel-runtime = { path = "../../camel-runtime", features = ["cron", "file"] }
serde = { version = "1", features = ["derive"] }
"""
EDITING = """use camel_runtime::{endpoint::Direct, prelude::*};
#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Line { sku: String, cents: u64 }
const LINES: Direct<Vec<Line>> = Direct::typed("lines");
fn same(line: Line) -> Line { line }
fn routes() -> [Route; 2] {
    [route! {
        from("direct:in").strict().body_as(Line)
            .filter(|line| line.cents > 0) { .map(same) }
            .set_header("cents", |line, _| line.cents)
            .claim_check(Set, "${exchangeId}").claim_check(Get, body())
            .map(|line| Line { cents: line.cents, ..line })
            .map(async |line| Line { cents: line.cents, ..line })
            .enrich("direct:other", reply = Line, combine = |_, other| Line { cents: other.cents, ..other })
            .aggregate("all") { .map(|lines| lines[0].cents) }
    }, route! {
        from(LINES).split(body()).map(|line| line.cents)
    }]
}
"""
TOKEN = re.compile(r'r#".*?"#|"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'])\'|//[^\n]*|\w+|==|=>|\S', re.DOTALL)
FORMS = {"lines", "delimiter", "csv_records", "csv"}


class Server:
    def __init__(self) -> None:
        self.process = subprocess.Popen(["rust-analyzer"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.asked = 0

    def tell(self, **message: Any) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def hear(self) -> dict[str, Any]:
        length = int(self.process.stdout.readline().split(b":")[1])
        self.process.stdout.readline()
        return json.loads(self.process.stdout.read(length))

    def ask(self, method: str, params: dict[str, Any]) -> Any:
        self.asked += 1
        self.tell(id=self.asked, method=method, params=params)
        while (answer := self.hear()).get("id") != self.asked or "method" in answer:
            pass
        return answer.get("result")

    def open(self, folder: Path) -> None:
        capabilities = {
            "experimental": {"serverStatusNotification": True},
            "textDocument": {"hover": {"contentFormat": ["markdown"]}},
            "general": {"positionEncodings": ["utf-32"]},
        }
        options = {"checkOnSave": False, "cachePriming": {"enable": False}}
        self.ask("initialize", {"rootUri": folder.as_uri(), "capabilities": capabilities, "initializationOptions": options})
        self.tell(method="initialized", params={})
        while not self.hear().get("params", {}).get("quiescent"):
            pass


def names_in(text: str) -> Iterator[tuple[str, int]]:
    """Each step, as `name`, and each option, as `step.name`, with its offset."""
    tokens = list(TOKEN.finditer(text))
    # What each open bracket holds: "steps", the name of a call whose options count, or plain Rust.
    inside: list[str] = ["rust"]
    for before, token, after in zip(tokens, tokens[1:], tokens[2:]):
        word, here = token[0], inside[-1]
        if word == "{":
            inside.append("steps" if here == "steps" or re.search(r"\b(route|steps|error_handler)! $", text[: token.start()]) else "rust")
        elif word == "(" and (here == "steps" or (here != "rust" and before[0] in FORMS)):
            inside.append(before[0])
        elif word in ("(", "["):
            inside.append("rust")
        elif word in (")", "]", "}"):
            inside.pop()
        elif here == "steps" and after[0] == "(":
            yield word, token.start()
        elif here not in ("steps", "rust") and before[0] in ("(", ",") and after[0] == "=":
            yield f"{here}.{word}", token.start()


def place_of(file: Path, text: str, offset: int) -> dict[str, Any]:
    """Just after the character at `offset`."""
    position = {"line": text.count("\n", 0, offset), "character": offset - text.rfind("\n", 0, offset)}
    return {"textDocument": {"uri": file.as_uri()}, "position": position}


def hover_at(server: Server, place: dict[str, Any]) -> str:
    return (server.ask("textDocument/hover", place) or {}).get("contents", {}).get("value", "")


def typed_problems(server: Server) -> Iterator[str]:
    file = CRATE / "src" / "editing.rs"
    fields = list(re.finditer(r"(?<=\.)cents", EDITING))
    for field in fields:
        line = EDITING[: field.end()].splitlines()[-1].strip()
        if "cents: u64" not in (hover := hover_at(server, place_of(file, EDITING, field.start()))):
            yield f"no type after `{line}`: {hover!r}"
        offered = server.ask("textDocument/completion", place_of(file, EDITING, field.start() - 1)) or {}
        if "sku" not in [item["label"] for item in offered.get("items", [])]:
            yield f"no fields are offered after `{line}`"
    print(f"asked for the type and the completions of {len(fields)} fields in typed closures")


def problem_at(server: Server, file: Path, text: str, name: str, offset: int) -> str | None:
    place = place_of(file, text, offset)
    hover = hover_at(server, place)
    if not re.sub(r"```.*?```|---|^`\w+` = .*?$", "", hover, flags=re.DOTALL | re.MULTILINE).strip():
        return f"no documentation in {hover!r}"
    targets = [found["uri"] for found in server.ask("textDocument/definition", place) or []]
    if not targets or not all(re.search(r"/camel-runtime/src/\w+/", target) for target in targets):
        return f"goes to {targets}"
    if name.split(".")[-1] not in hover.split("---")[0]:
        return f"shows something else: {hover!r}"
    return None


def main() -> int:
    shutil.rmtree(CRATE / "src", ignore_errors=True)
    shutil.copytree(ROOT / "tests" / "compatibility", CRATE / "src")
    shutil.copy(ROOT / "Cargo.lock", CRATE)
    (CRATE / "Cargo.toml").write_text(MANIFEST)
    # rust-analyzer looks only into code that is switched on.
    for file in (CRATE / "src").glob("*.rs"):
        file.write_text(re.sub(r"#\[(tokio::test|cfg\(feature).*", "", file.read_text()))
    (CRATE / "src" / "editing.rs").write_text(EDITING)
    with (CRATE / "src" / "main.rs").open("a") as main_file:
        main_file.write("mod editing;\n")
    os.chdir(CRATE)
    server, found = Server(), dict[str, str | None]()
    server.open(CRATE)
    for file in sorted((CRATE / "src").glob("*.rs")):
        text = file.read_text()
        for name, offset in names_in(text):
            # An editor takes `loop` for Rust's keyword.
            if found.get(name, "not asked") and name != "loop":
                found[name] = problem_at(server, file, text, name, offset)
    typed = list(typed_problems(server))
    server.process.terminate()
    for problem in typed:
        print(problem)
    problems = {name: problem for name, problem in found.items() if problem}
    for name, problem in problems.items():
        print(f"{name}: {problem}")
    print(f"{len(found) - len(problems)} of {len(found)} steps and options have documentation and a definition")
    return 1 if problems or typed or not found else 0


if __name__ == "__main__":
    sys.exit(main())
