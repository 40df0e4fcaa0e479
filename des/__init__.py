"""The timeline: topology, devices, the sharing kernel, and protocols as SimPy processes."""
