"""Exact nearest-neighbour search: arrays in, neighbours out. Nothing here sees a label.

Measuring every pair of a query and a row in float64 is simple but slow. So the search first rules
out most rows by a cheap estimate of their distance, and measures only the rest:

1. `index.Index` merges copies of a row, and gives blocks of queries to a `searcher.Searcher`: on
   threads, or by `remote` on a cluster's workers.
2. A `metric.Screen` gives the estimates, usually in float32, for a *tile*: a run of rows against
   many queries at once. It also gives a *limit* for any distance: no row within that distance has a
   higher estimate, rounding included.
3. An algorithm, in `algorithms/`, chooses the tiles. `brute` takes them all. The `walks` go through
a `tree`, and skip each node whose `bounds` put it past a query's limit. `projection` rules out wide
rows by a few directions, and `rare_values` starts from the rows that share a category with the
query. `choice` picks one of these.
4. `algorithms.candidates` keeps the rows whose estimate is within their query's limit. The k-th
   distance is not yet known, so that limit is a guess, from the k-th best estimate so far.
5. `exact` measures the candidates, and sorts them into `neighbors.Neighbors`. If a query's measured
   k-th distance needs a higher limit than was guessed, that query is scanned again.

Only step 5 decides anything, so every algorithm gives the same bytes. A poor estimate costs time,
but never a neighbour. `listing` turns the result into lists of rows.

`conditions` may limit which rows a query admits as neighbours. Step 4 drops the others, and that is
enough to be exact. To be quick too, the algorithms skip the rows that lie far from a query's
window.

Rows are `points.Points`: numbers, categories, and texts, which are sparse `words.Words`. Most
metrics, in `metrics/`, place rows in an *embedded space*, where an ordinary norm bounds the
distance (`embedded`). They therefore share the trees, and the screens in `screens.product` and
`screens.differences`. `gaps` (rows with missing cells) and `given` (a Python caller's distances)
have screens of their own. `screens.words` adds what texts contribute to an estimate. `gap_patterns`
searches rows that have the same gaps as if they had none.

Three words recur. A *distinct row* stands for a training row and all its copies. A *position* is a
row's place in the order in which a screen holds the rows. Arrays named `query` and `row` list
pairs: pair i is query number `query[i]` with row number `row[i]`.
"""
