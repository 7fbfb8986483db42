"""The `ipusim` command."""

import os
import signal
import sys

from ipusim import _core
from ipusim._sweep import command as sweep_command


def main() -> int:
    if sys.argv[1:2] == ["sweep"]:
        return sweep_command.main(sys.argv[2:])
    # Python ignores this signal, but `ipusim disasm ... | head` should end quietly.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return _core.run_command_line([os.fsencode(argument) for argument in sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
