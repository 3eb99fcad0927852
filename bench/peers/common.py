"""What every peer is told, and how it answers.

A peer gets one JSON argument and prints one JSON line. It times itself, so its
interpreter's start and its imports are not held against it.
"""

import json
import sys
import time
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

Window = tuple[float, float, float, float]

NEAREST = 10
CORNERS = ("xmin", "ymin", "xmax", "ymax")
GEO = json.dumps(
    {
        "version": "1.1.0",
        "primary_column": "geometry",
        "columns": {
            "geometry": {
                "encoding": "WKB",
                "geometry_types": [],
                "covering": {"bbox": {corner: ["bbox", corner] for corner in CORNERS}},
            }
        },
    }
)
SQL_TYPES = {"int": "BIGINT", "float": "DOUBLE", "text": "STRING", "time": "TIMESTAMPTZ"}


@dataclass
class Job:
    action: str
    columns: dict[str, str]
    x: str
    y: str
    input: str
    output: str
    group_rows: int
    details: dict[str, Any]

    @property
    def format(self) -> str:
        return self.input.rpartition(".")[2]

    @property
    def names(self) -> str:
        return ", ".join(self.columns)

    def windows(self) -> list[Window]:
        return [(w["xmin"], w["ymin"], w["xmax"], w["ymax"]) for w in self.details["windows"]]


def serve(**actions: Callable[[Job], dict[str, Any] | None]) -> None:
    """Run the action that the job names, and print what it returns with its time."""
    given = json.loads(sys.argv[1])
    shapes = given["set"]
    columns = {column["name"]: column["kind"] for column in shapes["columns"]}
    job = Job(
        given["action"], columns, shapes["x"], shapes["y"], given["input"], given["output"], given["groupRows"], given
    )
    start = time.perf_counter()
    result = actions[job.action](job) or {}
    print(json.dumps({"seconds": time.perf_counter() - start} | result))


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def box_filter(window: Window) -> str:
    """Return SQL on the covering, which lets a reader skip row groups."""
    x1, y1, x2, y2 = window
    return f"bbox.xmin <= {x2!r} AND bbox.xmax >= {x1!r} AND bbox.ymin <= {y2!r} AND bbox.ymax >= {y1!r}"


def centre(window: Window) -> tuple[float, float]:
    return window[0] / 2 + window[2] / 2, window[1] / 2 + window[3] / 2


def widening[Rows](window: Window, within: Callable[[Window], tuple[Rows, list[float]]]) -> Rows:
    """Find the nearest rows without a tree, starting from a window that nearly always holds them.

    A real user would have to guess that window, so this flatters the peer.
    """
    x, y = centre(window)
    half = max(x - window[0], 1e-9)
    while half < 1000:
        rows, distances = within((x - half, y - half, x + half, y + half))
        if len(distances) == NEAREST and max(distances) <= half:
            return rows
        half *= 2
    raise ValueError(f"fewer than {NEAREST} rows")


def time_queries[Rows](
    job: Job, ask: Callable[[Window], Rows], geometries: Callable[[Rows], Iterable[bytes]]
) -> dict[str, Any]:
    """Ask about every window. The first half only warms up, so no timed answer was asked for before."""
    shapes: list[bytes] = []
    times = []
    for window in job.windows():
        start = time.perf_counter()
        rows = ask(window)
        times.append(time.perf_counter() - start)
        shapes += geometries(rows)
    timed = sorted(times[len(times) // 2 :])
    return {"seconds": timed[len(timed) // 2], "answer": f"{len(shapes)} {sum(map(zlib.crc32, shapes))}"}
