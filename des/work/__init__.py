"""What devices do, put as steps for the kernel.

- `transport` says where work is done: over which links a device reaches a server, and on which processors it computes.
- `variation` draws their speeds and rates anew for each turn, and `overheads` adds their fixed costs to it.
- `peers` does the same for devices that send to each other.
- `packet_links` sets the packet model up, for a run that uses it.
- `contacts` keeps transfers to the devices' contact windows.
- `turns` holds a device's steps in one round, and estimates how long they take. `shared_estimate` does that for
  devices that work side by side.
"""
