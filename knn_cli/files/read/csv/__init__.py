"""CSV and other delimited text.

`text_stream` turns a file into pieces of UTF-8. `first_lines` finds the layout, and `delimiter` the
separator. `splitter` cuts each piece into `records` and checks their width, using `quick_split`
where it can. `parser` has pandas turn records into columns, and `reader` ties all these together.
`escapes` rewrites backslash-escaped quotes as standard CSV, and `arff` does so for Weka's format.
"""
