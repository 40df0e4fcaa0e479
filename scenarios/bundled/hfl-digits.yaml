# Everything at once: coalitions, fading, edge slots and real training on handwritten digits.
#
# Twelve microcontrollers choose among three edges. The game sets each edge's band and rounds, and each device's
# data. The timeline plays that plan, and the model trains on the updates that arrive. Nothing is downloaded.
#
# Try:  fedtempo run hfl-digits
#       fedtempo run hfl-digits --set radio.fading.coherence="20 ms"     (late uploads cost updates)
#       fedtempo run hfl-digits --set learning.partition="{kind: dirichlet, alpha: 0.1}"

format: 1
name: hfl-digits
seed: 2

network:
  area: [1 km, 1 km]                # the devices are placed at random in it
  nodes:
    cloud: {}
    edge-a: {position: [250 m, 300 m]}
    edge-b: {position: [750 m, 300 m]}
    edge-c: {position: [500 m, 750 m]}
  links:                            # their time is reserved at both ends of each cloud interval
    - {between: [cloud, edge-a], rate: 100 Mbit/s, latency: 5 ms}
    - {between: [cloud, edge-b], rate: 100 Mbit/s, latency: 5 ms}
    - {between: [cloud, edge-c], rate: 100 Mbit/s, latency: 5 ms}

radio:
  path_loss: {kind: log-distance, loss: 40 dB, at: 1 m, exponent: 3}
  shadowing: 4 dB
  fading: {kind: rayleigh, coherence: run}    # the gains hold, so the game's plan does too
  noise: -105 dBm

devices:
  sensors:                          # no `attach`: the game assigns the edges
    count: 12
    uplink: radio
    downlink: 20 Mbit/s
    radio_power: 20 dBm
    speed: {uniform: [4 MFLOP/s, 12 MFLOP/s]}
    samples: 119                    # 1,428 of the 1,437 training digits
    power:
      compute: 60 mW
      transmit: {circuit: 30 mW, efficiency: 0.4}
      receive: 40 mW
      idle: 1 mW

workload: {batch: 16}               # the model's size and work are counted from it

protocol:
  kind: hierarchical
  server: cloud
  edges: [edge-a, edge-b, edge-c]
  cloud_interval: 2 s               # each edge cuts this into as many slots as the game gives it rounds
  rounds: 30

game:
  kind: coalition
  rule: altruistic
  total_bandwidth: 3 MHz
  samples_per_unit: 32

learning:
  data: {name: digits}
  model: {name: mlp, hidden: [64]}
  optimizer: {name: sgd, lr: 0.2}
