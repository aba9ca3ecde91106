"""One model trained by several processes: `mpiexec -n 2 python examples/data_parallel.py`.

Any number of ranks that divides the batch reaches the same weights.
"""

import argparse

import wengert as torch
import wengert.distributed as dist
from wengert import nn
from wengert.utils.data import DataLoader, DistributedSampler, TensorDataset

BATCH = 64


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--out", help="save the weights to this file")
    options = parser.parse_args()

    dist.init_process_group()
    torch.manual_seed(0)
    x = torch.randn(1024, 4)
    data = TensorDataset(x, (x[:, :1] * x[:, 1:2]).tanh())
    torch.manual_seed(dist.get_rank())  # the wrapper gives every rank the weights of rank 0
    net = nn.Sequential(nn.Linear(4, 32), nn.Tanh(), nn.Linear(32, 1))
    model = nn.parallel.DistributedDataParallel(net)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    sampler = DistributedSampler(data)
    loader = DataLoader(data, BATCH // dist.get_world_size(), sampler=sampler)

    for epoch in range(options.epochs):
        sampler.set_epoch(epoch)
        total = torch.zeros(())
        for inputs, targets in loader:
            optimizer.zero_grad()
            loss = nn.functional.mse_loss(model(inputs), targets)
            loss.backward()
            optimizer.step()
            total += loss.detach()
        dist.all_reduce(total, dist.ReduceOp.AVG)
        if dist.get_rank() == 0:
            print(f"epoch {epoch + 1}: loss {total / len(loader):.4f}")
    if options.out and dist.get_rank() == 0:
        torch.save(net.state_dict(), options.out)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
