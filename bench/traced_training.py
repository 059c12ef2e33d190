"""Times a step of GPT-2 training bare, under cupool, traced, and with PyTorch's own recorder.

Each has a process, and they take turns. It needs a GPU, torch and transformers.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SHAPES = ((8, 1024), (8, 256), (1, 128))  # sequences, and tokens in each
STEPS_IN_A_TURN = 5
# A traced process may spend a share of the clock's time on NVML. What it has saved up while the
# others had their turns goes in these steps, since a job that runs all the time saves nothing.
UNTIMED_STEPS = 4


def train(has_recorder: bool) -> None:
    """For each line of stdin, which has a shape, prints the milliseconds of a step."""
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    if has_recorder:
        torch.cuda.memory._record_memory_history(stacks="python", max_entries=100_000)
    with torch.device("cuda"):
        model = GPT2LMHeadModel(GPT2Config()).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    for line in sys.stdin:
        tokens = torch.randint(50_000, tuple(map(int, line.split())), device="cuda")
        for step in range(-UNTIMED_STEPS, STEPS_IN_A_TURN):
            if step == 0:
                torch.cuda.synchronize()
                start = time.perf_counter()
            with torch.autocast("cuda", torch.bfloat16):
                loss = model(tokens, labels=tokens).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        torch.cuda.synchronize()
        print((time.perf_counter() - start) * 1000 / STEPS_IN_A_TURN, flush=True)


def take_turn(trainer: "subprocess.Popen[str]", shape: tuple[int, int]) -> float:
    assert trainer.stdin and trainer.stdout
    print(*shape, file=trainer.stdin, flush=True)
    return float(trainer.stdout.readline())


def compare(library: Path, turns: int, folder: str) -> None:
    preload = {"LD_PRELOAD": str(library.resolve()), "CUPOOL_STATS": "off"}
    contenders = {
        "bare": {},
        "cupool": preload,
        "traced": preload | {"CUPOOL_TRACE": f"{folder}/trace"},
        "recorder": {},
    }
    trainers = {
        name: subprocess.Popen(
            [sys.executable, __file__, "--train", name],
            env=os.environ | settings,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for name, settings in contenders.items()
    }
    print(f"| ms, and over bare | {' | '.join(trainers)} |\n|---{'|--:' * len(trainers)}|")
    for shape in SHAPES:
        times: dict[str, list[float]] = {name: [] for name in trainers}
        for turn in range(turns + 1):
            for name in list(trainers)[:: -1 if turn % 2 else 1]:
                times[name].append(take_turn(trainers[name], shape))
        medians = {name: statistics.median(each[1:]) for name, each in times.items()}
        cells = (f"{each:.1f} ({each / medians['bare']:.2f})" for each in medians.values())
        print(f"| {shape[0]} of {shape[1]:,} tokens | {' | '.join(cells)} |", flush=True)
    for trainer in trainers.values():
        trainer.communicate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, default="build/libcupool.so")
    parser.add_argument("--turns", type=int, default=9, help="after one to warm up (9)")
    parser.add_argument("--train", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.train:
        train(arguments.train == "recorder")
        return
    with tempfile.TemporaryDirectory() as folder:
        compare(arguments.library, arguments.turns, folder)


if __name__ == "__main__":
    main()
