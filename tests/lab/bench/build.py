"""What the README's first command costs on a machine that has compiled nothing."""

import os
import resource
import shutil
import subprocess
from pathlib import Path

from bench.report import Report

RELEASE = "c4704fa"
CHECKOUT = Path(__file__).parents[3]
TIMER = """#!/bin/sh
exec time --append --output="$0.log" --format="${CARGO_PKG_NAME:--} %U %S $CARGO_CRATE_NAME" "$@"
"""


def cpu_minutes(source: Path, home: Path, *flags: str) -> tuple[float, float]:
    """Of `cargo install`, in all and for the project's own crates. The program stays in `home`."""
    subprocess.run(("cargo", "fetch", "--quiet", "--locked"), cwd=source, check=True)
    (timer := home / "timer").write_text(TIMER)
    timer.chmod(0o755)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = ("cargo", "install", "--quiet", "--locked", "--path=.", f"--root={home}", *flags)
    variables = {"CARGO_TARGET_DIR": str(home / "target"), "RUSTC_WRAPPER": str(timer)}
    subprocess.run(command, cwd=source, env=os.environ | variables, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    whole = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    runs = (line.split() for line in (home / "timer.log").read_text().splitlines())
    own = sum(float(run[1]) + float(run[2]) for run in runs if run[0] == "kopstack")
    return whole / 60, own / 60


def unpack(commit: str, home: Path) -> Path:
    shutil.rmtree(home, ignore_errors=True)
    (source := home / "source").mkdir(parents=True)
    archive = subprocess.check_output(("git", "archive", commit), cwd=CHECKOUT)
    subprocess.run(("tar", "-x"), cwd=source, input=archive, check=True)
    return source


def build(folder: Path, report: Report) -> None:
    """`cargo install` of the last commit and of the first release"""
    old, new, plain = (folder / name for name in ("released", "current", "unoptimised"))
    released, _ = cpu_minutes(unpack(RELEASE, old), old)
    report.figure(f"{RELEASE}: CPU", released, "min")
    whole, own = cpu_minutes(unpack("HEAD", new), new)
    report.figure("this one: CPU", whole, "min")
    report.figure("floor: its dependencies alone", whole - own, "min")
    report.figure(f"CPU over that of {RELEASE}", whole / released, "times", 0.5)
    least, _ = cpu_minutes(unpack("HEAD", plain), plain, "--debug")
    report.figure("floor: with no optimisation", least, "min")
