"""Times a step of GPT-2 training bare, under cupool, traced, and with PyTorch's own recorder.

Each has a process, and they take turns. Two processes that do the same can differ by a tenth, so
that is repeated with new ones. It needs a GPU, torch and transformers.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SHAPES = ((8, 1024), (8, 512), (8, 256), (1, 128))  # sequences, and tokens in each
STEPS_IN_A_TURN = 5
# A traced process may spend a share of the clock's time on NVML. What it has saved up while the
# others had their turns goes in these steps, since a job that runs all the time saves nothing.
UNTIMED_STEPS = 4

Shape = tuple[int, int]
Round = dict[Shape, dict[str, float]]  # each contender's milliseconds


def train(has_recorder: bool) -> None:
    """For each line of stdin, which has a shape, prints the milliseconds of a step."""
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    # Cores may differ in speed, so all contenders get the same two: for Python, and for autograd.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-2:])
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


def take_turn(trainer: "subprocess.Popen[str]", shape: Shape) -> float:
    assert trainer.stdin and trainer.stdout
    print(*shape, file=trainer.stdin, flush=True)
    return float(trainer.stdout.readline())


def run_round(library: Path, turns: int, folder: str) -> Round:
    preload = {"LD_PRELOAD": str(library.resolve()), "CUPOOL_STATS": "off"}
    contenders = {
        "bare": {},
        "cupool": preload,
        "traced": preload | {"CUPOOL_TRACE": f"{folder}/%p.trace"},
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
    medians: Round = {}
    for shape in SHAPES:
        times: dict[str, list[float]] = {name: [] for name in trainers}
        for turn in range(turns):
            for name in list(trainers)[:: -1 if turn % 2 else 1]:
                times[name].append(take_turn(trainers[name], shape))
        medians[shape] = {name: statistics.median(each) for name, each in times.items()}
    for trainer in trainers.values():
        trainer.communicate()
    return medians


def show(rounds: list[Round]) -> None:
    others = [name for name in rounds[0][SHAPES[0]] if name != "bare"]
    print(f"| over bare | bare, in ms | {' | '.join(others)} |\n|---|--:{'|--:' * len(others)}|")
    for shape in SHAPES:
        times = [each[shape] for each in rounds]
        cells = [f"{statistics.median(each['bare'] for each in times):.1f}"]
        for name in others:
            ratios = [each[name] / each["bare"] for each in times]
            cells += [f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"]
        print(f"| {shape[0]} of {shape[1]:,} tokens | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, default="build/libcupool.so")
    parser.add_argument("--rounds", type=int, default=5, help="each with new processes (5)")
    parser.add_argument("--turns", type=int, default=3, help="for each shape in a round (3)")
    parser.add_argument("--train", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.train:
        train(arguments.train == "recorder")
        return
    with tempfile.TemporaryDirectory() as folder:
        rounds = range(arguments.rounds)
        show([run_round(arguments.library, arguments.turns, folder) for _ in rounds])


if __name__ == "__main__":
    main()
