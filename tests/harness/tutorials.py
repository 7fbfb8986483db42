"""Runs a page of docs/tutorials as its reader would.

The page's fenced blocks are taken in order, by their language:

- `sh`: commands, run by bash in a scratch folder, with `ipusim` and `python` on PATH. The folder
  starts with a copy of each examples/NAME that the page mentions. Each block has its own shell.
  It must succeed, unless `<!-- status: N -->` is on the line before it.
- `text`: what the last `sh` block printed, both streams together. Whole lines must match, but for
  spaces at their ends. `...` alone on a line stands for any lines, and elsewhere for any text.
- any other: a quotation from the file that `<!-- from: PATH -->` names on the line before it. Its
  lines must follow each other there, but for indentation; `...` alone on a line skips some.

`<!-- unchecked -->` on the line before a block leaves it alone.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass

from harness.command import HANG_SECONDS, IPUSIM, ROOT

TUTORIALS = ROOT / "docs" / "tutorials"
_BLOCK = re.compile(r"^(?:<!-- ([^\n]*?) -->\n)?```(\S*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    place: str
    note: str
    language: str
    text: str


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    blocks = [
        Block(f"{page.name}:{text.count(chr(10), 0, found.start(3))}", *found.groups(""))
        for found in _BLOCK.finditer(text)
    ]
    fences = re.findall(r"^\s*```", text, re.MULTILINE)
    assert len(fences) == 2 * len(blocks), f"{page.name} has an indented or unclosed fence"
    return blocks


def _matches(shown, actual, *, wild_text):
    def pattern(line):
        if line == "...":
            return r"(?:.*\n)*?"
        return ".*".join(map(re.escape, line.split("...") if wild_text else [line])) + r"\n"

    wanted = "".join(pattern(line.strip()) for line in shown.splitlines())
    return re.fullmatch(wanted, "".join(f"{line.strip()}\n" for line in actual.splitlines()))


def _check_quotation(block, folder):
    assert block.note.startswith("from: "), f"{block.place}: name its file in <!-- from: PATH -->"
    name = block.note.removeprefix("from: ")
    text = (folder / name).read_text(encoding="utf-8")
    assert _matches(f"...\n{block.text}...", text, wild_text=False), (
        f"{block.place}: {name} does not hold\n{block.text}"
    )


def _environment(tools, env):
    tools.mkdir()
    # A link to the interpreter would lose its virtual environment.
    for name, program in {"ipusim": IPUSIM.absolute(), "python": sys.executable}.items():
        (tools / name).write_text(f'#!/bin/sh\nexec {shlex.quote(str(program))} "$@"\n')
        (tools / name).chmod(0o755)
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "python"), **env}
    return {**environment, "PATH": f"{tools}{os.pathsep}{environment['PATH']}"}


def _run(block, folder, environment):
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", block.text],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        timeout=HANG_SECONDS,
        check=False,
    )
    status = int(block.note.removeprefix("status: ") or 0)
    assert done.returncode == status, f"{block.place}: status {done.returncode}\n{done.stdout}"
    return done.stdout


def run_tutorial(page, scratch, env=None):
    """Checks `page`, a name in docs/tutorials or a path. Returns the folder that it ran in."""
    page = TUTORIALS / page
    folder = scratch / "reader"
    folder.mkdir()
    for name in set(re.findall(r"\bexamples/([\w-]+)", page.read_text(encoding="utf-8"))):
        shutil.copytree(ROOT / "examples" / name, folder / "examples" / name)
    environment = _environment(scratch / "tools", env or {})

    printed = None
    for block in blocks_of(page):
        if block.note == "unchecked":
            continue
        if block.language == "sh" and not block.note.startswith("from: "):
            printed = _run(block, folder, environment)
        elif block.language == "text" and not block.note:
            assert printed is not None, f"{block.place}: no command comes before this output"
            assert _matches(block.text, printed, wild_text=True), (
                f"{block.place}: the page shows\n{block.text}but the commands printed\n{printed}"
            )
        else:
            _check_quotation(block, folder)
    assert printed is not None, f"{page.name} has no commands"
    return folder
