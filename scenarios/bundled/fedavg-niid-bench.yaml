# The FedAvg baseline of NIID-Bench (Li et al., 2022) on Fashion-MNIST, with an even split. It trains on 30 million
# samples, which takes a quarter of an hour on one core.
#
# Try:  fedtempo run fedavg-niid-bench
#       fedtempo run fedavg-niid-bench --set learning.stop_at_target=true

format: 1
name: fedavg-niid-bench
seed: 1

network:
  nodes:
    cloud: {}

devices:
  silos:
    count: 10
    attach: cloud
    uplink: 10 Mbit/s
    downlink: 50 Mbit/s
    speed: 5 GFLOP/s
    samples: 6000
    power: {compute: 5 W, transmit: 1 W, receive: 0.5 W, idle: 0.2 W}

workload: {batch: 64, epochs: 10}

protocol: {kind: fedavg, server: cloud, rounds: 50}

learning:
  data: {name: fashion-mnist}
  model: {name: lenet, pad: false}
  optimizer: {name: sgd, lr: 0.01, momentum: 0.9, weight_decay: 1e-5}
  target_accuracy: 0.88
