"""Fills a fuzzing target's corpus from the end-to-end cases: seeds.py TARGET FOLDER."""

import hashlib
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

CASES = Path(__file__).parent.parent / "testdata" / "cases"
PATTERNS = {
    "expression": r"""(?:filter|condition|expression): *["']?(.*?)["']?}*$""",
    "layout": r"""(?:Format|_format): *["']?([^"'}\n]*)""",
    "remap": r"(\w+\(.*\))",
    "variables": r"(.*(?:[$%]|://|password=).*)",
}


def files() -> Iterator[tuple[str, str]]:
    for path in sorted(CASES.glob("*.toml")):
        for case in tomllib.loads(path.read_text(encoding="utf-8"))["case"]:
            for name, text in case.get("files", {}).items():
                if isinstance(text, str):
                    yield name, text


def seeds(target: str) -> Iterator[str]:
    for name, text in files():
        if target == "csv" and name.endswith((".csv", ".tsv")):
            yield "\0" + text
        elif target == "json" and name.endswith((".json", ".jsonl", ".ndjson")):
            yield from (options + text for options in "\0\1\2")
        elif target == "job" and name.endswith(".yaml"):
            yield text
        elif target in PATTERNS and name.endswith(".yaml"):
            date = "\n2024-03-04 05:06:07" if target == "layout" else ""
            yield from (found + date for found in re.findall(PATTERNS[target], text, re.MULTILINE))


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds(sys.argv[1]):
        (folder / hashlib.sha256(seed.encode()).hexdigest()[:16]).write_bytes(seed.encode())
