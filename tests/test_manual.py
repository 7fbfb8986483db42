"""The manual's links lead somewhere, and its samples run."""

import re
from pathlib import Path

import pytest

from harness.tutorials import run_tutorial

ROOT = Path(__file__).parent.parent
README = ROOT / "README.md"
PAGES = sorted([*ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/README.md")])


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """Those within the tree, each as a path and an anchor."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_named_files_exist(page):
    for path, anchor in links(page):
        assert path.exists()
        assert not anchor or anchor in anchors(path)
    folders = (
        "bench|cli|codegen|examples|exchange|graph|isa|python|scripts|sim|support|tests|traces"
    )
    named = re.findall(rf"(?<![\w./-])(?:{folders})/[\w./-]*\w\.\w+", page.read_text())
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_readme_lists_every_page():
    assert {page.resolve() for page in PAGES} - {path for path, _ in links(README)} == set()


def test_the_profiling_walk_through(tmp_path):
    run_tutorial(ROOT / "docs" / "profiling.md", tmp_path)


@pytest.mark.parametrize(
    "name", ["README.md", "docs/codelets.md", "docs/popart.md", "docs/poptorch.md"]
)
def test_the_first_python_sample_runs(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("POPTORCH_SMALL_IPU_MODEL", "1")
    exec(re.findall(r"```python\n(.*?)```", (ROOT / name).read_text(), re.DOTALL)[0], {})
