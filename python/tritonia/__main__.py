"""The `tritonia` command."""

import signal
import sys

from . import _native


def main() -> None:
    """Runs the command with the signal handlers that a program of its own would start with."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.command(["tritonia", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
