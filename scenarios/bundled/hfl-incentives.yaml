# The hierarchical paper's setting: 12 devices choose among 4 edges, which share 5 MHz.
#
# From "Design of Two-Level Incentive Mechanisms for Hierarchical Federated Learning".
# Values marked * are not in the paper: they are fitted to its text. Nothing is trained.
#
# Try:  fedtempo solve hfl-incentives --seed 2
#       fedtempo solve hfl-incentives --set game.rule=selfish
#       fedtempo run hfl-incentives --set radio.fading.coherence="100 ms"     (the channel moves after the plan)

format: 1
name: hfl-incentives
seed: 1

network:
  area: [1 km, 1 km]                # edges and devices are placed at random in it
  nodes: {cloud: {}, edge-a: {}, edge-b: {}, edge-c: {}, edge-d: {}}
  links:                            # the paper ignores the time on wires
    - {between: [cloud, edge-a], rate: unlimited}
    - {between: [cloud, edge-b], rate: unlimited}
    - {between: [cloud, edge-c], rate: unlimited}
    - {between: [cloud, edge-d], rate: unlimited}

radio:
  path_loss: {kind: log-distance, loss: 0 dB, at: 1 m, exponent: 2, min_distance: 10 m}    # *
  fading: {kind: rayleigh, coherence: run}    # quasi-static: one draw for each device and edge
  noise: 1e-7 W                     # sigma^2, a total
  sharing: frequency                # an edge's band is cut equally among its devices

devices:
  devices:                          # no `attach`: the game assigns the edges
    count: 12
    uplink: radio
    downlink: unlimited
    radio_power: {uniform: [0.2 W, 0.5 W]}    # P_n
    speed: {uniform: [1 GHz, 4 GHz]}          # f_n
    samples: 5000                             # *
    power: {compute: {capacitance: 1e-28}}    # * k f^3; transmitting draws radio_power

workload:
  model_size: 3 Mbit                # s
  work_per_sample: 93.75 Mcycles    # C is 3e9 cycles for a unit of 32 samples
  batch: 32

protocol:
  kind: hierarchical
  server: cloud
  edges: [edge-a, edge-b, edge-c, edge-d]
  cloud_interval: 20 s              # T_cloud; edge l cuts it into K_l slots, and devices fill each with data
  rounds: 10
  late: drop                        # or wait

game:
  kind: coalition
  rule: altruistic                  # a device switches edges when that raises the two coalitions' total
  total_bandwidth: 5 MHz            # B
  samples_per_unit: 32              # *
  unit_price: {choice: [8, 9, 10, 11, 12, 13, 14, 15]}    # rho_l*, one for each edge
  fixed_reward: 1                   # x_l*
  congestion: {uniform: [0.05, 0.15]}                     # alpha_l
