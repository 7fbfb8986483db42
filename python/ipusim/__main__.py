"""The `ipusim` command."""

import os
import signal
import sys

from ipusim import _core


def main() -> int:
    # Python ignores this signal, but `ipusim disasm ... | head` should end quietly.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return _core.run_command_line([os.fsencode(argument) for argument in sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
