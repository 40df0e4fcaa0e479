format: 1
name: fedavg-campus
seed: 7
network:
  nodes:
    cloud: {cores: 1}
    router: {cores: 1}
  links:
  - between: [cloud, router]
    rate: 50 Mbit/s
    latency: 10 ms
  position_step: 1 s
devices:
  phones:
    count: 100
    attach: router
    uplink:
      lognormal: {median: 8 Mbit/s, sigma: 0.7}
    downlink: 20 Mbit/s
    latency: 0 s
    speed:
      uniform: [1 GFLOP/s, 4 GFLOP/s]
    samples: 600
    power: {compute: 2.5 W, transmit: 1.2 W, receive: 400 mW, idle: 50 mW}
workload: {model_size: 40 Mbit, work_per_sample: 3 MFLOP, batch: 32, epochs: 1}
protocol:
  kind: fedavg
  server: cloud
  rounds: 2
  select: {kind: random, count: 20}
  stop_when_empty: false
  late: drop
traffic:
- {from: router, to: cloud, start: 60 s, size: 4 Gbit}
record: totals
expect:
- {metric: duration_s, at_most: 3600 s}
