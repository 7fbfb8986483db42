"""Runs clang-tidy on the built C++ files, or on those named, unless they have passed unchanged.

A pass is remembered under a hash of the tool, its settings, the compile command and every file
that the source includes. No path of the checkout goes into it, so all clones share one cache.
"""

import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ipusim" / "clang-tidy"
TIDY = "clang-tidy-22"


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=BUILD, check=True, capture_output=True, text=True).stdout


@functools.cache
def resolved(path: str) -> Path:
    return (BUILD / path).resolve()


@functools.cache
def content_hash(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def is_ours(source: Path) -> bool:
    """The build also compiles nanobind's sources, and some that it generates."""
    return not any(source.is_relative_to((ROOT / other).resolve()) for other in (".venv", "build"))


def files_read() -> dict[Path, list[Path]]:
    """For each source, itself and all that it includes, as the last build recorded them."""
    files = {}
    for record in output_of("ninja", "-t", "deps").split("\n\n"):
        paths = [resolved(line.strip()) for line in record.splitlines()[1:]]
        if paths:
            files[paths[0]] = paths
    return files


def cache_entry(version: str, command: str, files: list[Path]) -> Path:
    key = hashlib.sha256((version + command.replace(str(ROOT), "")).encode())
    for path in [ROOT / ".clang-tidy", *files]:
        key.update(content_hash(path))
    return CACHE / key.hexdigest()


def passes(source: Path, entry: Path) -> bool:
    command = [TIDY, "--quiet", "-p", str(BUILD), str(source)]
    result = subprocess.run(command, check=False, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
        return False
    entry.touch()
    return True


def main() -> int:
    database = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {resolved(row["file"]): row["command"] for row in database}
    ours = [source for source in sorted(commands) if is_ours(source)]
    sources = [Path(name).resolve() for name in sys.argv[1:]] or ours
    files = files_read()
    if unbuilt := [str(source) for source in sources if source not in files]:
        print("build these first:", *unbuilt, file=sys.stderr)
        return 2

    version = output_of(TIDY, "--version")
    entries = {source: cache_entry(version, commands[source], files[source]) for source in sources}
    changed = {source: entry for source, entry in entries.items() if not entry.exists()}
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = list(pool.map(passes, changed, changed.values())).count(False)
    print(
        f"clang-tidy: {len(changed)} checked, {failed} failed, {len(sources) - len(changed)} cached"
    )
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
