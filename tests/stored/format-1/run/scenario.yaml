format: 1
name: stored
seed: 2
network:
  area: [1 km, 1 km]
  nodes:
    cloud: {cores: 1}
    edge-a:
      cores: 1
      position: [250 m, 300 m]
    edge-b:
      cores: 1
      position: [750 m, 300 m]
    edge-c:
      cores: 1
      position: [500 m, 750 m]
  links:
  - between: [cloud, edge-a]
    rate: 100 Mbit/s
    latency: 5 ms
  - between: [cloud, edge-b]
    rate: 100 Mbit/s
    latency: 5 ms
  - between: [cloud, edge-c]
    rate: 100 Mbit/s
    latency: 5 ms
  position_step: 1 s
radio:
  path_loss: {kind: log-distance, loss: 40 dB, at: 1 m, exponent: 3.0, min_distance: 1 m}
  shadowing: 4 dB
  fading: {kind: rayleigh, coherence: run}
  noise: 3.1622776601683796e-14 W
  sharing: frequency
  downlink: unicast
devices:
  sensors:
    count: 4
    attach: nearest
    uplink: radio
    downlink: 20 Mbit/s
    latency: 0 s
    speed:
      uniform: [4 MFLOP/s, 12 MFLOP/s]
    samples: 119
    power:
      compute: 60 mW
      transmit: {circuit: 30 mW, efficiency: 0.4}
      receive: 40 mW
      idle: 1 mW
    radio_power: 100 mW
workload: {model_size: 9.92 kbit, work_per_sample: 1.264 kFLOP, batch: 16, epochs: 1}
protocol:
  kind: hierarchical
  server: cloud
  rounds: 3
  stop_when_empty: false
  late: drop
  edges: [edge-a, edge-b, edge-c]
  cloud_interval: 150 ms
game:
  kind: coalition
  rule: altruistic
  total_bandwidth: 3 MHz
  samples_per_unit: 32
  start: best-offer
  form: repaired
  bandwidth: water-filling
  participation: true
  plan_on: current
  replan: never
  restarts: 30
  unit_price:
    choice: [8.0, 9.0, 10.0, 11.0, 12.0, 13.0, 14.0, 15.0]
  fixed_reward: 1.0
  congestion:
    uniform: [0.05, 0.15]
  improvement_scale: 1.0
  loss_weight: 3.0
  base_quality: 3.0
  cloud_weight: 2.0
  cloud_scale: 10000000000.0
  cloud_offset: 1.0
traffic: []
learning:
  data: {name: digits, normalize: true, crop: 0, flip: false}
  partition: {kind: iid}
  model:
    name: mlp
    hidden: [4]
  optimizer:
    name: sgd
    weight_decay: 0.0
    proximal: 0.0
    schedule: {kind: constant, warmup: 0}
    lr: 0.2
    momentum: 0.0
    nesterov: false
  aggregator: {kind: mean}
  smashed_noise: 0.0
  evaluate_every: 1
  stop_at_target: false
  run_on: auto
  precision: float64
  threads: 1
  checkpoint_every: 0 s
record: events
expect:
- {metric: duration_s, at_most: 60 s}
