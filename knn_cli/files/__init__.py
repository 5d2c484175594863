"""Reading files into tables, and writing results. Tasks see a source and a sink, never a format.

- `formats` opens a file, decompresses it, and picks its reader. It also picks an output's sink.
- A `reader.Reader`, in `read/`, knows one format. It gives the header, and the rows in batches.
  A column comes as plain numbers, as text, or as `Stored` values that keep their type.
- `layout/` finds the table among the rows of a text file or a sheet.
- A `source.Source` wraps any reader. It names the columns, and has `values/` turn their cells
  into numbers, dates and categories. It gives one `Table`, or a stream of them.
- A `Sink`, in `write/`, takes a task's result in parts. A part may carry a batch of the input,
  whose cells pass through as they were typed or stored.

To add a format, write a reader and a sink for it, and name them in `formats`.
"""
