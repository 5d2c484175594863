"""From a query's neighbours to its answer. This package works on arrays only."""
