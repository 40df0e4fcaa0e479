"""Results as Altair charts.

`run_charts`, `timeline`, `maps`, `wiring` and `radio_charts` draw a run, and `sweep_charts` a sweep. `curves` draws any
column against another, with `marks`, and `measurements` a log beside its simulation.
`excerpt` chooses the timeline's steps, `axes` units and scales, and `labels` the places of names. `captions` has notes
and tooltips, and `layouts` sizes for a page and for print. `figures` has the common look, and saves a chart as a file.
"""
