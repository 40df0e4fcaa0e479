"""FedAvg throughput of pfl-research on one thread. Prints one JSON object."""

# ruff: noqa: E402 (the clock and the thread count are set before the imports)

import time

STARTED = time.perf_counter()

import argparse
import itertools
import json
import os

os.environ.setdefault("PFL_PYTORCH_DEVICE", "cpu")

import pfl
import torch
from pfl.aggregate.simulate import SimulatedBackend
from pfl.aggregate.weighting import WeightByDatapoints
from pfl.algorithm import FederatedAveraging, NNAlgorithmParams
from pfl.callback.base import TrainingProcessCallback
from pfl.data.dataset import Dataset
from pfl.data.federated_dataset import FederatedDataset
from pfl.hyperparam import NNEvalHyperParams, NNTrainHyperParams
from pfl.metrics import Metrics
from pfl.model.pytorch import PyTorchModel
from workloads import LEARNING_RATE, WORKLOADS, report


class Classifier(torch.nn.Module):
    def __init__(self, net):
        super().__init__()
        self.net = net

    def loss(self, x, y):
        return torch.nn.functional.cross_entropy(self.net(x), y)

    def metrics(self, x, y):
        return {}


class RoundClock(TrainingProcessCallback):
    def __init__(self):
        self.ends = []

    def after_central_iteration(self, aggregate_metrics, model, *, central_iteration):
        self.ends.append(time.perf_counter())
        return False, Metrics()


def train(workload, net, rounds, data_dir):
    """Train `net` in place and return the time at which each round ends."""
    x, y = workload.data(data_dir)
    schedule = ((r, c) for r in itertools.count() for c in workload.cohort(r))

    def client_data(turn):
        rows = workload.rows(*turn)
        return Dataset((x.index_select(0, rows), y[rows]))

    model = PyTorchModel(Classifier(net), torch.optim.SGD, torch.optim.SGD(net.parameters(), lr=1.0))
    clients = FederatedDataset(client_data, lambda: next(schedule))
    clock = RoundClock()
    FederatedAveraging().run(
        # Only the warm-up round evaluates.
        NNAlgorithmParams(
            central_num_iterations=rounds,
            evaluation_frequency=rounds + 1,
            train_cohort_size=workload.cohort_size,
            val_cohort_size=0,
        ),
        SimulatedBackend(clients, None, postprocessors=[WeightByDatapoints()]),
        model,
        NNTrainHyperParams(local_num_epochs=1, local_learning_rate=LEARNING_RATE, local_batch_size=workload.batch),
        NNEvalHyperParams(local_batch_size=None),
        callbacks=[clock],
        send_metrics_to_platform=False,
    )
    return clock.ends


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("rounds", type=int, help="at least 2; the first is warm-up")
    parser.add_argument("data_dir", help="folder with the Fashion-MNIST idx.gz files")
    args = parser.parse_args()
    if args.rounds < 2:
        parser.error("rounds must be at least 2")
    torch.set_num_threads(1)
    workload = WORKLOADS[args.workload]
    net = workload.model()
    ends = train(workload, net, args.rounds, args.data_dir)
    print(json.dumps(report(f"pfl {pfl.__version__}", args.workload, args.data_dir, net, STARTED, ends)))


if __name__ == "__main__":
    main()
