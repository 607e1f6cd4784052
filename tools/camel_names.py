#!/usr/bin/env python3
"""Usage: tools/camel_names.py CATALOG_JAR

Holds the list of Camel's names, which the macro's tests require an answer for, to Camel's own
catalogue. It fails if the list lacks a step, route option, function or operator, or has a name
that Camel has not.
"""

import json
import re
import sys
import zipfile
from collections import defaultdict
from pathlib import Path

NAMES = Path(__file__).resolve().parent.parent / "camel-macros/src/tests/habits/names.txt"
FOLDER = "org/apache/camel/catalog"
# Camel's component for each of our schemes that it spells in another way.
COMPONENTS = {"rabbitmq:": "spring-rabbitmq", "http://": "http", "http:": "platform-http", "s3:": "aws2-s3"}


def listed():
    names = defaultdict(set)
    for line in NAMES.read_text().splitlines():
        if line and not line.startswith("#"):
            kind, words = line.split(" = ", 1)
            names[kind].update(words.split())
    return names


def main(jar):
    def read(folder, name):
        return json.loads(jar.read(f"{FOLDER}/{folder}/{name}.json"))

    def entries(folder):
        paths = [Path(path) for path in jar.namelist() if path.endswith(".json")]
        return {path.stem for path in paths if path.parent == Path(FOLDER, folder)}

    def options(folder, names):
        return {option for name in names for option in read(folder, name)["properties"]}

    route = read("models", "route")["properties"]
    simple = read("languages", "simple")
    complete = {
        "step": set(route["outputs"]["oneOf"]),
        "route": set(route) - {"input", "outputs"},
        "function": {re.sub(r"\(.*", "()", function) for function in simple["functions"]},
        "operator": {operator.split()[0] for operator in simple["operators"]},
    }
    known = complete | {
        "scheme": entries("components"),
        "format": entries("dataformats"),
        "step option": options("models", entries("models")),
        "option of any": options("components", entries("components")),
    }

    names = listed()
    faults = []
    for kind, wanted in complete.items():
        faults += [f"{NAMES.name} lacks the {kind} `{name}`" for name in sorted(wanted - names[kind])]
    for kind, found in names.items():
        if kind not in known:
            scheme = kind.removeprefix("option of ")
            known[kind] = options("components", [COMPONENTS.get(scheme, scheme.rstrip(":"))])
        faults += [f"Camel has no {kind} `{name}`" for name in sorted(found - known[kind])]
    if faults:
        sys.exit("\n".join(faults))
    print("Camel's names:", ", ".join(f"{kind} {len(names[kind])}" for kind in complete))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with zipfile.ZipFile(sys.argv[1]) as catalog:
        main(catalog)
