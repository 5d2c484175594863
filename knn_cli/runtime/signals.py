"""Ctrl-C and the like. They unwind a command, which removes its half-written files."""

import signal
import sys

_is_too_late = False


def catch_signals() -> None:
    """It holds for the whole process, so only the command calls it."""
    for name in "SIGINT", "SIGTERM", "SIGHUP":
        number = getattr(signal, name, None)
        if number is not None and signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, _stop)


def ignore_later_signals() -> None:
    """Once a command starts to put its files in place, its exit code must say that it did."""
    global _is_too_late
    _is_too_late = True


def _stop(number: int, _frame: object) -> None:
    if _is_too_late:
        return
    if number == signal.SIGINT:
        raise KeyboardInterrupt
    sys.exit(128 + number)
