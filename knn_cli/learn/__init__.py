"""What is learned from the training rows, and how those rows are sampled and divided.

That covers feature weights, kriging, imputation, outlier scores, folds, repeats and columns that
give the answer away. This package works on arrays only.
"""
