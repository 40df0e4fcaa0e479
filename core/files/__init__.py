"""The parsers of outside files: tables, logs and graphs.

Each takes an `InputFile`, and returns numbers in SI units or raises a ValueError that names the file, the cause and the
remedy. None knows the models that use its result.

Tables, from text to values:

- `layouts.py`: finds the separator and the header in a text. A new layout goes here.
- `delimited.py`: splits the rows of such a text. `records.py` does so for JSON.
- `naming.py`: the `columns` key, which names what a file does not.
- `headers.py`: the name and unit in a header, and the key that an unknown header resembles.
- `cells.py`: numbers as people and spreadsheets write them.
- `tables.py`: `Table` and `Column`, which all that follow are read through.
- `columns.py`: the headers that give each key of a device, node or link.
- `geography.py`: positions, in metres or in degrees.

Tables with a row for each device, site or edge:

- `rosters.py`: their names, their order, and the `{csv, column}` value.

Logs, with rows over time. A new format's parser returns what the CSV one of its kind does:

- `stamps.py`: the ways to write a date or a clock time. `times.py` reads a column of times, in its zone.
- `timed_tables.py`: a log's table, its column of times and its gaps.
- `logs.py`: the keys of every log, whose each row is, and when the run starts.
- `series.py`: several series in one log, and `where`. `lost_times.py`: times spoilt by a spreadsheet or a clock.
- `rate_logs.py`, with `iperf.py`; and `mahimahi.py`: rates.
- `position_logs.py`, with `ns2.py` and `sumo.py`: movement.
- `availability_logs.py`: periods online.
- `measured_logs.py`: the rounds or steps of a real training.

Graphs:

- `graphs.py`: a graph's nodes and links, in whatever format. `edge_lists.py` reads those that are tables.
- `latency_matrices.py`: square tables of times.
- `graph_attributes.py`: the keys that the attributes of its nodes and links give.
- `link_labels.py`: the speed in a link's label.
"""
