"""The HTML report.

`report` makes the page, of `section`s. `sections` says what it shows of a run or a sweep, and `measurements` of a
comparison with a log. `explorer` feeds the chart whose columns the reader chooses.
"""
