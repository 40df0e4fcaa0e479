"""Results in words, for a terminal and for a page alike.

`findings`, `facts` and `games` speak of a run; `comparison`, `ranking` and `point_names` of a sweep; and `measurements`
of errors against a log. `wording` spells numbers, names and tables, and `rounding` tells a difference from rounding
error.
"""
