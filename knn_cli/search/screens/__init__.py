"""Screens: cheap estimates of distance that rule most rows out.

`base` holds what the screens for embedded metrics share. `product` serves the 2-norm, `differences`
serves any norm, and `choice` picks between them. `words` adds what a column of text contributes.
"""
