# What does over-selection cost in wasted energy, and save in time, for a city of phones on LTE?
#
# Each round 130 of 2,000 phones start, and the first 100 to finish are used. Phones come and go, some fail,
# and a radio stays on for ten seconds after each transfer.
#
# Try:  fedtempo run lte-city
#       fedtempo sweep lte-city --vary protocol.select.count=100,115,130,160 --repeats 5
#       fedtempo run lte-city --set protocol.select.kind=best-channel

format: 1
name: lte-city
seed: 1

network:
  area: [1500 m, 1500 m]
  nodes:                            # for real sites, use `sites: {table: sites.csv, ...}`
    cloud: {}
    core: {}
    cell-1: {<<: &cell {bandwidth: 20 MHz, radio_power: 46 dBm}, position: [375 m, 375 m]}
    cell-2: {<<: *cell, position: [1125 m, 375 m]}
    cell-3: {<<: *cell, position: [375 m, 1125 m]}
    cell-4: {<<: *cell, position: [1125 m, 1125 m]}
  links:
    - {between: [cloud, core], rate: 10 Gbit/s, latency: 15 ms}
    - {between: [core, cell-1], rate: 1 Gbit/s, latency: 2 ms}
    - {between: [core, cell-2], rate: 1 Gbit/s, latency: 2 ms}
    - {between: [core, cell-3], rate: 1 Gbit/s, latency: 2 ms}
    - {between: [core, cell-4], rate: 1 Gbit/s, latency: 2 ms}
  tcp: true                         # headers, handshake and slow start

radio:
  path_loss: {kind: urban-macro, frequency: 2 GHz}    # 3GPP TR 38.901, with its chance of a line of sight
  shadowing: 6 dB
  fading: {kind: rayleigh, coherence: 200 ms}
  noise: -167 dBm/Hz                # thermal noise, and a noise figure of 7 dB
  max_efficiency: 4.8               # bit/s/Hz: the fastest modulation and coding
  sharing: time

devices:
  phones:
    count: 2000
    attach: nearest
    uplink: radio
    downlink: radio
    latency: 10 ms
    radio_power: 23 dBm
    speed: {lognormal: {median: 3 GFLOP/s, sigma: 0.6}}
    samples: {uniform: [100, 900]}
    power: {compute: 3 W, transmit: 1.8 W, receive: 1.3 W, tail: 1 W, tail_time: 10 s}
    availability: {kind: on-off, mean_online: 1 h, mean_offline: 3 h}
    failure_probability: 0.03

workload: {model_size: 2 MB, work_per_sample: 100 MFLOP, batch: 32}

protocol:
  kind: fedavg
  server: cloud
  rounds: 20
  select: {kind: random, count: 130}
  wait_for: 100                     # the rest are stopped, and their work counts as wasted
  deadline: 5 min
