"""From a file and the options to a `Dataset` and a `Spec`; and other files, matched to a dataset.

`training_file` reads the columns that might matter, `roles` chooses the features among them, and
`resolve` gives the result. Models and validation see only that, and never the options.
"""
