"""Times the training steps of ranks.cpp with PyTorch's DistributedDataParallel on Gloo. Start it with mpirun.

usage: ranks_torch.py FILE, where the ranks meet. Prints lines of `name value`, in median microseconds.
"""

import os
import statistics
import sys

import torch
from measure import sample_us
from models_torch import Transformer
from torch import distributed
from torch.nn.parallel import DistributedDataParallel


def step_us(model: Transformer, ids: torch.Tensor, samples: int) -> float:
    parallel = DistributedDataParallel(model, gradient_as_bucket_view=True, static_graph=True)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)

    def step() -> None:
        optimizer.zero_grad()
        parallel(ids, ids).backward()
        optimizer.step()

    sample_us(step, distributed.barrier, 3)
    return statistics.median(sample_us(step, distributed.barrier, 1) for _ in range(samples))


def main() -> None:
    rank, ranks = int(os.environ["OMPI_COMM_WORLD_RANK"]), int(os.environ["OMPI_COMM_WORLD_SIZE"])
    distributed.init_process_group("gloo", init_method=f"file://{sys.argv[1]}", rank=rank, world_size=ranks)
    times = {
        "step/char": step_us(Transformer(96, 64, 64, 4, 2), torch.randint(96, (32 // ranks, 64)), 101),
        "step/wide": step_us(Transformer(4096, 128, 384, 6, 4), torch.randint(4096, (16 // ranks, 128)), 7),
    }
    if rank == 0:
        for name, time in times.items():
            print(name, f"{time:.0f}")
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
