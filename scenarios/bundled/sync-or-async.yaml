# Does asynchronous training reach 93% accuracy sooner than FedAvg, when some devices are slow?
#
# A FedAvg round waits for its slowest device. FedBuff aggregates every five updates, and counts stale ones for less.
# Nothing is downloaded.
#
# Try:  fedtempo sweep sync-or-async                     (both, as the `sweep` block says)
#       fedtempo run sync-or-async --set protocol.buffer=1          (FedAsync)

format: 1
name: sync-or-async
seed: 1

network:
  nodes: {cloud: {}, router: {}}
  links:
    - {between: [cloud, router], rate: 50 Mbit/s, latency: 10 ms}

devices:
  boards:
    count: 20
    attach: router
    uplink: {lognormal: {median: 1 Mbit/s, sigma: 0.8}}
    downlink: 5 Mbit/s
    speed: {lognormal: {median: 3 MFLOP/s, sigma: 1}}     # the slowest is some ten times the median
    samples: 70
    power: {compute: 80 mW, transmit: 300 mW, receive: 100 mW, idle: 5 mW}

workload: {batch: 16}

protocol:
  kind: async
  server: cloud
  rounds: 400                       # aggregations, at most
  buffer: 5
  staleness: {kind: polynomial, exponent: 0.5}

learning:
  data: {name: digits}
  partition: {kind: dirichlet, alpha: 1}
  model: {name: mlp, hidden: [64]}
  optimizer: {name: sgd, lr: 0.1}
  target_accuracy: 0.93
  stop_at_target: true              # the summary then has time_to_target_s and energy_to_target_j

sweep:
  cases:
    fedavg: {protocol: {kind: fedavg, server: cloud, rounds: 400}}
    fedbuff: {}
  repeats: 5
