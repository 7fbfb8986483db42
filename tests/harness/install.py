"""The build, as `cmake --install` gives it to others."""

import subprocess

from harness.command import HANG_SECONDS, IPUSIM


def output_of(*command, **settings):
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=HANG_SECONDS, check=False, **settings
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install_and_move(scratch):
    """Returns a prefix that is no longer where it was installed."""
    output_of("cmake", "--install", IPUSIM.parent, "--prefix", scratch / "first prefix")
    return (scratch / "first prefix").rename(scratch / "moved prefix")
