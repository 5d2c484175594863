"""The work of each command, in one file for each.

A task returns a result, or writes its rows to a `Sink`. It never prints: it returns its notes, and
the caller shows them.
"""
