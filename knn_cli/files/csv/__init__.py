"""CSV and other delimited text.

`text_stream` turns a file into pieces of UTF-8, by way of `compression` and `charsets`. `layout`
judges the first lines, with `delimiter`. `splitter` cuts each piece into `records` of the right
width, by `quick_split` where it can. One of two `parsers` turns those into columns: `numpy_parser`,
with `decimals`, or `pandas_parser`. `reader` ties these together, and `sink` writes records back
with cells added. `escapes` and `arff` rewrite two other kinds of text as CSV.
"""
