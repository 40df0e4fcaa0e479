# How many updates miss the deadline when vehicles drive between small cells?
#
# Forty vehicles cross a district with three roadside units, and are handed over to the nearest as they go.
# For logged routes, use `mobility: {kind: trace, file: routes.csv}`.
#
# Try:  fedtempo run vehicles
#       fedtempo sweep vehicles --vary protocol.deadline="6 s,8 s,12 s,16 s" --repeats 5
#       fedtempo run vehicles --set devices.cars.mobility=null

format: 1
name: vehicles
seed: 1

network:
  area: [1200 m, 300 m]
  nodes:
    cloud: {}
    unit-1: {position: [200 m, 150 m], bandwidth: 10 MHz}
    unit-2: {position: [600 m, 150 m], bandwidth: 10 MHz}
    unit-3: {position: [1000 m, 150 m], bandwidth: 10 MHz}
  links:
    - {between: [cloud, unit-1], rate: 1 Gbit/s, latency: 5 ms}
    - {between: [cloud, unit-2], rate: 1 Gbit/s, latency: 5 ms}
    - {between: [cloud, unit-3], rate: 1 Gbit/s, latency: 5 ms}
  position_step: 500 ms             # how often distances and cells are updated

radio:
  path_loss: {kind: urban-micro, frequency: 3.5 GHz}
  fading: {kind: rayleigh, coherence: 20 ms}  # add `doppler: 160 Hz`, with a step of 1 ms, for correlated fading
  noise: -167 dBm/Hz
  max_efficiency: 5.5
  min_snr: -3 dB                    # below this, nothing gets through
  sharing: time

devices:
  cars:
    count: 40
    attach: nearest
    uplink: radio
    downlink: 50 Mbit/s
    radio_power: 23 dBm
    speed: 50 GFLOP/s
    samples: {uniform: [300, 900]}
    power: {compute: 20 W, transmit: 2 W, receive: 1 W}
    mobility: {kind: random-waypoint, velocity: {uniform: [30 km/h, 70 km/h]}}

workload: {model_size: 2.5 MB, work_per_sample: 200 MFLOP, batch: 32}

protocol: {kind: fedavg, server: cloud, rounds: 20, deadline: 8 s}
