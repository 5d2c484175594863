"""Files to tables and back. Tasks see a source and a sink, and never a format.

Reading has two halves:

- A `reader.Reader` knows one format. It gives the columns' names, and the rows in batches, from
  which columns come as plain numbers or as text. There is one in each of `csv/`, `workbook`,
  `arrow/`, `frame` and `memory`. The first two find their table by `layout`.
- A `source.Source` wraps any reader, and gives its cells their meaning. It settles how each column
  is written (`styles`), turns its text into values and gaps (`columns`, with `numbers`, `units`,
  `dates` and `vectors`), and refuses rows of `totals`. It gives one `Table`, or a stream of them.

A `sink.Sink` takes a task's result in parts. Each part may carry a batch of the input, whose cells
pass through as they were typed, or by `typed_sink` as numbers and dates.
`output` makes a file appear whole or not at all.

To add a format, write a reader and a sink for it, and name them in `formats`.
"""
