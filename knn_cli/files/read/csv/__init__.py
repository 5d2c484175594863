"""CSV and other delimited text.

`text_stream` turns a file into pieces of UTF-8. `first_lines` finds their layout, with `delimiter`.
`splitter` cuts each piece into `records` of the right width, by `quick_split` where it can, and
`parser` has pandas turn those into columns. `reader` ties these together. `escapes` and `arff`
rewrite two other kinds of text as CSV.
"""
