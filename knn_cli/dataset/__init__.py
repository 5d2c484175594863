"""Turning a training file and the options into a `Dataset` and a `Spec`, and reading queries.

A `Schema` says what each column turned out to be: a feature with a certain encoding, the target,
the id, and so on. A `Dataset` is a schema with its training rows. A `Spec` says how to fit them.
Models and validation work from these, so no choice about columns is made twice.

`training/` makes them in two steps:

1. `file.read_training_file` reads the columns that might matter. It also rewrites the options to
   use each column's *real name*, which is its name as the file spells it. The user may have typed
   a position, a range, a pattern or another letter case.
2. `resolve.resolve` has `roles.py` choose the features and the metric, and builds the dataset and
   the spec. This step reads nothing, so `tune-k` can repeat it for each metric and scale.

`queries/` reads another file, or the values of --row, against a dataset. It finds the schema's
columns by name or by position, and reads each one as it was read in training.

The modules beside this one serve both of those, or a command directly. `derived.py` computes the
columns that no file holds, such as `when.hour`. `groups.py` finds the rows that must be held out
together, and `same.py` makes the partitions of --same.
"""
