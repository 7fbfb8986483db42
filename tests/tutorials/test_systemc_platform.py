import json
import subprocess

from harness.install import install_and_move, output_of
from harness.tutorials import run_tutorial


def test_the_page_runs_against_the_installed_package(tmp_path):
    prefix = install_and_move(tmp_path)
    settings = {"CMAKE_PREFIX_PATH": str(prefix)}
    folder = run_tutorial("systemc-platform.md", tmp_path, settings)
    platform, command = folder / "out/platform/platform", prefix / "bin/ipusim"

    output_of(platform, "out/square.ipux", "0", cwd=folder)
    run = ["run", "out/square.ipux", "--random-inputs", "--profile", "alone.json"]
    output_of(command, *run, cwd=folder)
    profile = json.loads((folder / "profile.json").read_text())
    assert profile == json.loads((folder / "alone.json").read_text())

    (folder / "trap.s").write_text("trap 0\n")
    output_of(command, "asm", "trap.s", "--tiles", "1", "-o", "trap.ipux", cwd=folder)
    failed = subprocess.run(
        [platform, "trap.ipux", "0"], cwd=folder, capture_output=True, text=True
    )
    assert failed.returncode == 1
    assert "tile 0" in failed.stderr
