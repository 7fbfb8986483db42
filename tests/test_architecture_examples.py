"""The examples in docs/architecture.md are lines of the files that they name."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_each_example_is_in_its_file():
    page = (ROOT / "docs" / "architecture.md").read_text()
    examples = re.findall(r"```\w+\n(?://|#) (\S+)\n(.*?)```", page, re.DOTALL)
    assert examples
    for path, example in examples:
        source = (ROOT / path).read_text()
        assert [line for line in example.splitlines() if line.strip() not in source] == [], path
