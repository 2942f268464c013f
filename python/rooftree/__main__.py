"""The `rooftree` command, which is a program inside this package."""

import os
import signal
import sys

from ._jobs import PROGRAM


def main() -> None:
    # Python ignores these, and the programs that `rooftree run` starts would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(PROGRAM, ["rooftree", *sys.argv[1:]])


if __name__ == "__main__":
    main()
