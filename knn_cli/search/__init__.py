"""Arrays in, neighbours out. Nothing here sees a label."""
