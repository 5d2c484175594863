"""Filling gaps from donors: the nearest rows that have a value in the gap's column.

`donors` is the textbook method, which takes the donors' mean or vote. `adjusted`, for --thorough,
allows for how the row differs from its donors. For each column to fill, it does this:

1. `inputs` turns every feature into numeric columns, and `gaussian` estimates their covariance.
2. A ridge regression on the other features gives each row a *trend* for the column. The other gaps
   are first completed without that column, so that a donor's own value cannot affect its trend.
3. The donors are sought by a distance in which a feature counts by how much it says of the column.
4. The fill is the row's trend, plus several corrections that the donors suggest. Their strengths
   are fitted on some known cells, each of which is left out of its own donors.
"""
