network:
  origin: [10, 20]
  nodes: {cell: {bandwidth: 1 MHz, position: [100 m, 0 m]}}
radio:
  path_loss: {kind: log-distance, loss: 100 dB, at: 100 m, exponent: 2}
  noise: -100 dBm
devices:
  car:
    uplink: radio
    downlink: unlimited
    radio_power: 15 mW
    speed: 1 GFLOP/s
    samples: 20
    mobility: {kind: trace, file: 7.txt, columns: [device, time, longitude, latitude]}
workload: {model_size: 4 Mbit, work_per_sample: 1 GFLOP}
protocol: {kind: fedavg, server: cell, rounds: 1}
