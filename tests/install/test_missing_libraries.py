"""A build that lacks a library says which Debian package has it."""

import os
import platform
import re
import subprocess

from harness.command import ROOT
from harness.install import output_of


def packages_asked_for(build, *options, **env):
    done = subprocess.run(
        ["cmake", "-S", ROOT, "-B", build, *options],
        env={**os.environ, **env},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode != 0
    assert done.stderr.count("CMake Error") == 1, done.stderr
    return set(re.search(r"apt-get install (.*)", done.stderr)[1].split())


def test_only_what_is_missing_is_named(tmp_path):
    missing = packages_asked_for(
        tmp_path, "-DIPUSIM_BUILD_TESTS=OFF", PKG_CONFIG_LIBDIR=str(tmp_path), PKG_CONFIG_PATH=""
    )
    assert missing == {"libsystemc-dev", "libzip-dev"}


def test_every_library_that_the_scripts_install_is_named(tmp_path):
    script = 'source scripts/common.sh; echo "${build_packages[@]}"'
    expected = set(output_of("bash", "-c", script, cwd=ROOT).split())
    expected -= {"g++", "cmake", "ninja-build", "ccache"}
    if platform.machine() != "x86_64":
        expected.remove("libxbyak-dev")
    nowhere = [f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("INCLUDE", "PACKAGE")]
    missing = packages_asked_for(
        tmp_path,
        f"-DCMAKE_FIND_ROOT_PATH={tmp_path}",
        f"-DPKG_CONFIG_EXECUTABLE={tmp_path}/absent",
        *nowhere,
    )
    assert missing == expected
