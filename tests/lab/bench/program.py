"""What can be measured without a cloud."""

from pathlib import Path

from bench.report import Report
from bench.user import APPLY, MEGABYTE, Cost, on_sandbox

STARTS = 50


def binary(kopstack: Path, report: Report) -> None:
    """the program itself"""
    report.figure("kopstack, with nodeup inside", kopstack.stat().st_size / MEGABYTE, "MB", 25)
    with on_sandbox(kopstack) as user:
        start = Cost.typical([user.run("version") for _ in range(STARTS)])
        user.store(workers=3)
        requests = user.metered(*APPLY).requests
    (upload,) = (it for it in requests if it["method"] == "PUT" and "/nodeup-" in it["path"])
    report.figure("nodeup, as it is uploaded", upload["sent"] / MEGABYTE, "MB", 10)
    report.figure("start-up: `kopstack version`", start.seconds * 1000, "ms", 10)
