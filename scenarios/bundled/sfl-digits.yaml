# Split learning on handwritten digits: the reward and the cut decide how much data is trained on.
#
# The costs at each cut are counted from the model, so a client with a slow link or processor gives less.
# Nothing is downloaded.
#
# Try:  fedtempo run sfl-digits
#       fedtempo run sfl-digits --set game.reward=20               (less data, and a worse model)
#       fedtempo run sfl-digits --set protocol.variant=sflv2       (or sl)

format: 1
name: sfl-digits
seed: 1

network:
  nodes:
    main: {speed: 200 MFLOP/s, cores: 2, power: {compute: 2 W, idle: 1 W}}    # trains the model beyond the cut
    fed: {}                                                                   # averages the clients' halves
    gateway: {}
  links:
    - {between: [gateway, main], rate: 10 Mbit/s, latency: 2 ms}
    - {between: [gateway, fed], rate: 10 Mbit/s, latency: 10 ms}

devices:
  clients:
    count: 5
    attach: gateway
    uplink: [2 Mbit/s, 2 Mbit/s, 3 Mbit/s, 3 Mbit/s, 4 Mbit/s]
    downlink: 8 Mbit/s
    speed: {uniform: [18 MFLOP/s, 22 MFLOP/s]}
    samples: 287                    # the most that a client can give
    reward_value: 50 mJ             # what a unit of reward is worth to it
    power: {compute: 200 mW, transmit: 150 mW, receive: 50 mW, idle: 5 mW}

workload: {batch: 16}               # each mini-batch: forward, send, server, receive, backward

protocol:
  kind: split
  variant: sflv1                    # the server keeps a half for each client; sflv2 has one for all
  server: main
  fed_server: fed
  rounds: 30

game:
  kind: split-stackelberg
  reward: {min: 60, max: 1000}      # shared out in proportion to data
  cut: {min: 1, max: 2}             # after the first or the second hidden layer
  data_weight: 400                  # what data is worth to the owner
  offload_weight: 100               # what it is worth that the clients do the work
  required_samples: 200

learning:
  data: {name: digits}
  model: {name: mlp, hidden: [64, 32]}
  optimizer: {name: sgd, lr: 0.2}
