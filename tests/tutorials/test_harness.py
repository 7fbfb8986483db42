"""A page that is wrong must fail, and each page must have its test."""

from pathlib import Path

import pytest

from harness.tutorials import TUTORIALS, run_tutorial

PAGE = """\
```sh
printf 'one\\ntwo 12 ms\\nthree\\nfour\\n' | tee made.txt
```

```text
one
two ... ms
...
```

<!-- from: made.txt -->
```asm
one
...
four
```

<!-- from: examples/assembly/ring_add.s -->
```asm
.equ ROW, 2 * PAIRS * WORKERS
```

<!-- status: 2 -->
```sh
python -c 'import numpy'
ipusim run missing.ipux
```
"""


def run(text, folder):
    (folder / "page.md").write_text(text)
    return run_tutorial(folder / "page.md", folder)


def test_a_true_page_passes(tmp_path):
    assert (run(PAGE, tmp_path) / "made.txt").exists()


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("two ... ms", "two ... s!", "page.md:5: the page shows"),
        ("ms\n...\n", "ms\n", "the page shows"),
        ("one\n...\nfour", "one\nfour", "made.txt does not hold"),
        ("2 * PAIRS", "3 * PAIRS", "ring_add.s does not hold"),
        ("<!-- from: made.txt -->\n", "", "name its file"),
        ("<!-- status: 2 -->\n", "", "status 2"),
        ("import numpy", "import missing", "status 1"),
        ("```text", "  ```text", "fence"),
    ],
)
def test_a_false_page_fails(tmp_path, right, wrong, complaint):
    with pytest.raises(AssertionError, match=complaint):
        run(PAGE.replace(right, wrong), tmp_path)


def test_every_tutorial_is_run():
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    assert [page.name for page in TUTORIALS.glob("*.md") if f'"{page.name}"' not in tests] == []
