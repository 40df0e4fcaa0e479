"""The kernel plays programs of steps on shared links and servers. It is compiled, and wakes Python when a job ends.

It is a flow model: a transfer moves at a steady rate until something starts, ends or changes, and then the rates are
worked out again.

    actor       A device, an edge server or a background flow. It runs one program at a time.
    task        An actor's step in progress, with the work that is left of it: bits, or operations.
    job         Actors that were started on one program together.
    resource    Something shared, with a capacity: one direction of a link, a server's cores, or a cell's air time.
    route       A set of resources that a task uses all at once, such as the links of a path.
    cap         The highest rate that a task can reach by itself, such as that of its device's own access link.

Rates are max-min fair: none can be raised without lowering one that is no higher. To learn how, read `state`, `routes`
and `sharing`, which follow this example (in Mbit and Mbit/s):

    route 1:                          backbone (12)      A: 9 to send, cap 3      B: 14 to send, cap 10
    route 2:   side link (4)   and    backbone (12)      C: 2 to send, no cap     D: 2 to send, no cap

C and D get 2 each, which fills the side link. A gets its cap of 3, and B the 5 that are left of the backbone. C and D
end after 1 s, and B speeds up to 9. B ends after 2 s, and A after 3 s.

Other packages use these files:

    simulation      A SimPy environment that drives the engine. Processes submit programs to it and wait for jobs.
    engine          The kernel as Python sees it: jobs and the clock. It inherits the methods of the next four.
    resources       Adding resources, routes, and traces of rates.
    route_tables    Each actor's route, cap and latency for one kind of work.
    accounts        Each actor's power, energy and wasted work.
    radios          Lines for taking turns on the air, and meters of uploads.
    airspaces       Interference between cells, which sets the rates on *driven* routes.
    assembler       `Program`, which is steps turned into instructions.
    cell_members    Which devices hold a share of each radio cell.
    log, batches    The log of steps, and how its rows of training are cut into mini-batches.
    slow_start      The formulas of TCP's slow start.
    packets/        The packet model, which takes transfers over. It is compiled apart.
    warmup          Compiles everything in the first run.

The others are private. `base`, `arrays`, `pieces` and `watchdog` are plain Python. These are compiled, lowest first:

    state           Every record, and what its fields hold.
    borrowing, prefetch, lookahead      Quicker access to memory. They change no result.
    heaps, traces   Priority queues, and looking up a rate that changes with time.
    routes          The tasks on one route, and when the next of them ends.
    bundles         Many routes behind one bottleneck, solved as one.
    energy          Booking seconds and joules, and when a battery runs out.
    meters          The SINR that an upload meets, and whether it is lost.
    waiting         Putting a task into its heap.
    sharing         The max-min fair rates.
    tcp             What TCP adds to a transfer.
    timers          When a task's cap next changes, or the task fails.
    messages        Handing a transfer to the packet model, through `message_records`.
    queues          Steps that wait for one another.
    tasks           Where a task waits for its end.
    programs        Taking an actor from step to step.
    gates           Pausing the transfers of an actor that has no contact.
    loop, calls     The event loop, and the other functions that the engine calls.
    air_state, air_sums, air_driver     The records, sums and loop of `airspaces`, compiled when a run needs them.
"""
