"""Tables in memory: their columns, their cells as typed, and their names."""
