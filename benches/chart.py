"""Draws a run's results: each job's speed against its fastest peer, and the memory of both."""

from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

OURS, THEIRS = "#1f6feb", "#b6bec8"


@dataclass
class Row:
    job: str
    ratio: float
    megabytes: float
    peer_megabytes: float


def draw(rows: list[Row], path: Path) -> None:
    figure = Figure(figsize=(10, 0.36 * len(rows) + 1), dpi=110, layout="constrained")
    speed, memory = figure.subplots(1, 2, sharey=True)
    places = range(len(rows))

    bars = speed.barh(places, [row.ratio - 1 for row in rows], left=1, height=0.6, color=OURS)
    speed.bar_label(bars, [f"{row.ratio:.1f}×" for row in rows], padding=3)
    speed.set(
        title="Times as fast as the fastest peer", xscale="log", xlim=(1, 2 * max(r.ratio for r in rows))
    )
    ticks = [tick for tick in (1, 2, 5, 10, 20, 50, 100) if tick < speed.get_xlim()[1]]
    speed.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    speed.set_yticks(places, [row.job for row in rows])
    speed.minorticks_off()
    speed.invert_yaxis()

    for shift, label, color, sizes in (
        (-0.2, "colander", OURS, [row.megabytes for row in rows]),
        (0.2, "that peer", THEIRS, [row.peer_megabytes for row in rows]),
    ):
        bars = memory.barh([place + shift for place in places], sizes, height=0.4, color=color, label=label)
        memory.bar_label(bars, fmt="%.0f", padding=3, fontsize=8)
    memory.set(title="Peak memory, MB")
    memory.margins(x=0.1)
    memory.legend(frameon=False, loc="lower right")

    for axes in (speed, memory):
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)
