"""Exact nearest-neighbour search: arrays in, neighbours out. Nothing here sees a label.

Measuring every pair of a query and a row in float64 is simple but slow. So the search first rules
out most rows by a cheap estimate of their distance, and measures only the rest:

1. `index.Index` merges equal rows, and gives blocks of queries to a `searcher.Searcher`: on
   threads, or by `remote` on a cluster's workers.
2. A `metric.Screen` gives the estimates, usually in float32, for a *tile*: a run of rows against
   many queries at once. It also gives a *limit* for any distance: no row within that distance has a
   higher estimate, rounding included.
3. An algorithm chooses the tiles. `brute` takes them all. `walks` goes through a `tree`, and skips
   each node whose bounds put it past a query's limit. `projection` rules out wide rows by a few
   directions, and `rare_values` starts from those that share a category. `choice` picks one.
4. `candidates.Candidates` keeps the rows whose estimate is within their query's limit. The k-th
   distance is not yet known, so that limit is a guess, from the k-th best estimate so far.
5. `exact` measures the candidates, and sorts them into `neighbors.Neighbors`. If a query's measured
   k-th distance needs a higher limit than was guessed, that query is scanned again.

Only step 5 decides anything, so every algorithm gives the same bytes. A poor estimate costs time,
but never a neighbour. `finder` turns the result into lists of rows, within groups if need be.

Rows are `points.Points`: numbers, categories, and texts, which are sparse `words.Words`. Most
metrics, in `metrics/`, map rows to coordinates whose ordinary norm bounds the distance
(`embedded`), and so share `screens` and the trees. `gaps` and `given` have screens of their own. A
`word_screen` adds each text's part to either. `gap_patterns` searches rows that have the same gaps
as if they had none.
"""
