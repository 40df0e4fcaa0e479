# Plain FedAvg: 100 phones share a campus uplink. Time and energy only; start here.
#
# Try:  fedtempo run fedavg-campus
#       fedtempo run fedavg-campus --set network.links.0.rate="1 Gbit/s"
#       fedtempo run fedavg-campus --set protocol.select.count=50

format: 1
name: fedavg-campus
seed: 7                             # the same scenario and seed always give the same tables

network:
  nodes:
    cloud: {}
    router: {}
  links:                            # full duplex; transfers share each direction max-min fairly
    - {between: [cloud, router], rate: 100 Mbit/s, latency: 10 ms}

devices:
  phones:                           # a group; add others beside it
    count: 100
    attach: router
    # Every quantity carries its unit. A value can be the same for all, a list, a distribution or a CSV column.
    uplink: {lognormal: {median: 8 Mbit/s, sigma: 0.7}}
    downlink: 20 Mbit/s
    speed: {uniform: [1 GFLOP/s, 4 GFLOP/s]}
    samples: 600
    power: {compute: 2.5 W, transmit: 1.2 W, receive: 0.4 W, idle: 50 mW}

workload:                           # with a `learning` section, the first two can be counted from the model
  model_size: 40 Mbit
  work_per_sample: 3 MFLOP          # forward and backward
  batch: 32
  epochs: 1

protocol:                           # a round: download, train, upload; it ends with the last upload
  kind: fedavg
  server: cloud
  rounds: 20
  select: {kind: random, count: 20} # leave this out for everyone to take part

traffic:                            # a backup that competes with the uploads
  - {from: router, to: cloud, start: 60 s, size: 500 MB}

record: events                      # a log of every step; `totals` leaves it out
