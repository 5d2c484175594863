"""Results to rich tables, JSON and plots. The only user of rich and matplotlib."""
