"""python -m benchmarks: every speed benchmark that needs no peer outside this environment."""

import subprocess
import sys

COMMANDS = (
    "ensembles --contenders catboost default --tables held_out --force",
    "ensembles --contenders default --report",
    "simple_models",
    "features",
    "overhead stacking",
    "overhead one-row",
    "overhead designs",
    "survival scale",
    "competing scale",
    "panels",
    "two_phase cost",
    "trajectory",
    "scale workers",
    "scale size",
)

for command in COMMANDS:
    module, *arguments = command.split()
    print(f"\n# {command}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{module}", *arguments], check=True)
