"""Turns Ctrl-C and other signals into exceptions, so that half-written files are removed."""

import signal
import sys

_is_ignoring_signals = False


def catch_signals() -> None:
    """Install the handlers. They affect the whole process, so only the CLI calls this."""
    for name in "SIGINT", "SIGTERM", "SIGHUP":
        number = getattr(signal, name, None)
        # A signal that is already ignored, as SIGHUP is under nohup, stays ignored.
        if number is not None and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)


def ignore_later_signals() -> None:
    """Let the command finish, whatever signals arrive.

    Once a command has started to move its files into place, it must not exit with a code that says
    it was stopped.
    """
    global _is_ignoring_signals
    _is_ignoring_signals = True


def _stop(number: int, _frame: object) -> None:
    if _is_ignoring_signals:
        return
    if number == signal.SIGINT:
        raise KeyboardInterrupt
    sys.exit(128 + number)
