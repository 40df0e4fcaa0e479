# How many rounds can battery-powered sensors train before the network dies?
#
# A hundred sensors share one narrow cell. The run goes on until the last battery is empty, so `rounds` in the summary
# is the answer, and `empty_at_s` in devices.csv says when each sensor went.
#
# Try:  fedtempo run battery-sensors
#       fedtempo run battery-sensors --set protocol.allocate=equal
#       fedtempo sweep battery-sensors --vary protocol.select.kind=random,in-turn,best-channel --repeats 5

format: 1
name: battery-sensors
seed: 1

network:
  area: [400 m, 400 m]
  nodes:
    gateway: {position: [200 m, 200 m], bandwidth: 500 kHz, radio_power: 27 dBm}

radio:
  path_loss: {kind: log-distance, loss: 31 dB, at: 1 m, exponent: 3.5}
  shadowing: 4 dB
  fading: {kind: rician, k_factor: 6 dB, coherence: round}
  noise: -164 dBm/Hz
  sharing: frequency
  downlink: broadcast               # one copy of the model, at the worst receiver's rate

devices:
  sensors:
    count: 100
    uplink: radio
    downlink: radio
    radio_power: 10 dBm
    speed: 64 MHz
    samples: 200
    battery: {uniform: [10 J, 20 J]}          # what each can spare for training
    power:
      compute: {capacitance: 5e-26}           # 13 mW at this clock
      transmit: {circuit: 15 mW, efficiency: 0.3}
      receive: 15 mW
      idle: 10 uW

workload: {model_size: 20 kB, work_per_sample: 500 kcycles, batch: 16}

protocol:
  kind: fedavg
  server: gateway
  rounds: 5000                      # more than the batteries allow
  select: {kind: in-turn, count: 20}
  allocate: finish-together         # far sensors get more band
  deadline: 30 s
  stop_when_empty: true             # without this, running out of devices is an error

record: totals
