# FedAvg trains LeNet on Fashion-MNIST, over one fading radio cell.
#
# The data comes from `learning.data.path`, from Debian's dataset-fashion-mnist, or else from a download.
#
# Try:  fedtempo run fedavg-fashion
#       fedtempo run fedavg-fashion --no-learning --set radio.sharing=frequency

format: 1
name: fedavg-fashion
seed: 1

network:
  area: [1 km, 1 km]                # whatever has no position is placed at random in it
  nodes:
    cloud: {}
    cell: {position: [500 m, 500 m], bandwidth: 5 MHz}    # a bandwidth makes a node a base station
  links:
    - {between: [cloud, cell], rate: 1 Gbit/s, latency: 10 ms}

radio:
  path_loss: {kind: log-distance, loss: 128.1 dB, at: 1 km, exponent: 3.76}
  shadowing: 8 dB                   # log-normal, drawn once for each device
  fading: {kind: rayleigh, coherence: 100 ms}             # or `round`, or `run`
  noise: -174 dBm/Hz                # a density: it grows with the band in use
  sharing: time                     # senders take turns; `frequency` gives each participant a fixed band

devices:
  phones:
    count: 100
    attach: nearest
    uplink: radio
    downlink: 20 Mbit/s
    radio_power: 23 dBm
    speed: {uniform: [1 GHz, 2 GHz]}
    flop_per_cycle: 2               # the model's work is counted in FLOP
    samples: 600
    power:
      compute: {capacitance: 1e-28}                       # k f^3 watts at clock f
      transmit: {circuit: 100 mW, efficiency: 0.3}        # follows radio_power
      receive: 0.4 W
      idle: 20 mW

workload: {batch: 32, epochs: 1}    # the model's size and work are counted from it

protocol: {kind: fedavg, server: cloud, rounds: 30, select: {kind: random, count: 10}}

learning:
  data: {name: fashion-mnist}
  partition: {kind: dirichlet, alpha: 0.5}                # each phone has its own mix of classes
  model: {name: lenet}
  optimizer: {name: sgd, lr: 0.05, momentum: 0.9}
  evaluate_every: 5
