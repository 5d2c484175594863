"""Turning a query's neighbours into its answer. This package works on arrays only.

The search lists each distinct training row once. One (query, distinct row) pair in that list is an
*entry*, and it stands for all of that row's copies. A vote has three steps:

1. `VoteRule.weigh` gives the vote of one copy of each entry. `local` or `kriging` may adjust it.
2. The target multiplies each vote by the entry's copies, and adds the votes up for each query.
3. The target, in `targets`, decides: `NumberTarget` takes the weighted mean, and `ClassTarget`
   balances the classes if asked to and picks the one with the largest share.

`Voter` runs the search and these steps, and returns `Answers`. For a sweep over many k, `running`
does the adding in step 2 with running sums, and shares everything else.
"""
