"""One job a file. Tasks return results and notes, and never print."""
