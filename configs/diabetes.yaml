# How far the disease had progressed after a year: a number, so this is regression.
target: progression
k: 19
weights: distance
