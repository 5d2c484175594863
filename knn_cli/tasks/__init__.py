"""One file a command. A task returns a result or writes to a sink, and never prints."""
