"""The wired network of servers, routers and base stations.

- `sources`: what the two sections that bring in nodes and links share.
- `graph_source`: the one for graph files. `graph_links` makes links of their edges.
- `sites`: the one for tables and layouts of base stations.
- `settings`: what a scenario says about nodes, links and TCP.
- `flows`: what it says about other traffic.
- `topology`: the network as a graph, and the shortest paths through it, which `search` finds.
- `detours`: the paths in use while links fail and return.
- `routing`: gives those paths to the kernel, and replaces them when links fail.
- `connections`: gives the links and those paths to the packet model.
"""
