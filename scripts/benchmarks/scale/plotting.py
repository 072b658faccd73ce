"""Draw the results against size, and hold them against the targets."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from scripts.benchmarks.scale.workspace import Results

Row = dict[str, dict[str, Any]]
Reading = Callable[[Row], float]  # raises KeyError for what was not measured


def read(group: str, name: str) -> Reading:
    return lambda row: row[group][name]


def score(labelled_set: str, name: str) -> Reading:
    return lambda row: row["accuracy"][labelled_set][name]


def false_share(row: Row) -> float:
    sets = row["accuracy"].values()
    return sum(scores["false"] * scores["queries"] for scores in sets) / sum(scores["queries"] for scores in sets)


def rate(kind: str, name: str = "per_second") -> Reading:
    return lambda row: {row["indexing"]["kind"]: row["indexing"][name]}[kind]


def series(results: Results, reading: Reading) -> dict[int, float]:
    values = {}
    for size, row in sorted(results.items()):
        with suppress(KeyError):
            values[size] = reading(row)
    return {size: value for size, value in values.items() if value is not None}


def plot(results: Results, path: Path) -> None:
    sets = sorted({name for row in results.values() for name in row.get("accuracy", ())})
    panels = {
        "Query time, ms": {
            "warm": read("query", "warm_ms"),
            "cold disk cache": read("query", "cold_ms"),
            "whole process": read("process", "query_ms"),
            "faiss, padded lists": read("peer", "faiss_ms"),
        },
        "Accuracy: mAP, %": {name: score(name, "mAP") for name in sets},
        "Accuracy: found, %": {name: score(name, "found") for name in sets},
        "Queries with a false match, %": {"all sets": false_share},
        "Anonymous memory, MB": {name: read(name, "anonymous_mb") for name in ("indexing", "query")},
        "Disk, MB": {"index": read("index", "disk_mb")},
        "Indexing, images a CPU second": {kind: rate(kind, "per_cpu_second") for kind in ("photos", "extracted")},
        "Writing alone, images a second": {"synthesised": rate("synthesised")},
    }
    extracted, synthesised = (series(results, rate(kind)) for kind in ("extracted", "synthesised"))
    figure = Figure(figsize=(14, 6.5), layout="constrained")
    for axes, (title, lines) in zip(figure.subplots(2, 4, sharex=True).flat, panels.items(), strict=True):
        draw(axes, title, {label: series(results, reading) for label, reading in lines.items()})
        if extracted and synthesised:
            axes.axvspan(max(extracted), max(synthesised), color="0.93", zorder=0)
    figure.supxlabel("Images in the index" + " (shaded: synthesised fingerprints)" * bool(synthesised))
    figure.savefig(path, dpi=90)


def draw(axes: Axes, title: str, lines: dict[str, dict[int, float]]) -> None:
    for label, values in lines.items():
        if values:
            axes.plot(list(values), list(values.values()), "o-", label=label, clip_on=False)
    axes.set(title=title, xscale="log", visible=any(lines.values()))
    if title.startswith(("Query time", "Disk")):
        axes.set_yscale("log")
    else:
        axes.set_ylim(0, 1.1 * max([1, *(value for values in lines.values() for value in values.values())]))
    for axis in (axes.xaxis, axes.yaxis):
        if axis.get_scale() == "log":
            axis.set_major_locator(LogLocator(subs=(1, 3)))
            axis.set(major_formatter=EngFormatter(sep=""), minor_formatter=NullFormatter())
    axes.grid(alpha=0.3)
    if len(axes.lines) > 1:
        axes.legend(fontsize="small")


def print_targets(results: Results, size: int) -> None:
    """At `size`, against the smallest that was measured in the same way."""

    def against_first(reading: Reading, compare: Callable[[float, float], float]) -> Reading:
        smaller = {images: value for images, value in series(results, reading).items() if images < size}
        return lambda row: compare(reading(row), smaller[min(smaller, default=size)])

    def growth(reading: Reading) -> Reading:
        return against_first(reading, lambda now, first: now / first)

    def drop(reading: Reading) -> Reading:
        return against_first(reading, lambda now, first: first - now)

    targets: list[tuple[str, Reading, str]] = [
        ("warm query, times the smallest's", growth(read("query", "warm_ms")), "at most 2.5"),
        ("faiss's query, times ours", lambda row: row["peer"]["faiss_ms"] / row["peer"]["ours_ms"], "at least 3"),
        ("drop in covers found", drop(score("covers", "found")), "at most 1"),
        ("drop in copies found", drop(score("copies", "found")), "at most 1"),
        ("drop in landmarks mAP", drop(score("landmarks", "mAP")), "at most 3"),
        ("drop in holidays mAP", drop(score("holidays", "mAP")), "at most 2"),
        ("query from a cold disk cache, ms", read("query", "cold_ms"), "at most 300"),
        ("queries with a false match, %", false_share, "at most 1"),
        ("indexing rate, times the first", growth(rate("extracted")), "at least 0.85"),
        ("the same per CPU second", growth(rate("extracted", "per_cpu_second")), "at least 0.85"),
        ("memory for indexing, MB", read("indexing", "anonymous_mb"), "under 1000"),
        ("memory for querying, MB", read("query", "anonymous_mb"), "under 500"),
        (
            "whole process, times bare",
            lambda row: row["process"]["query_ms"] / row["process"]["bare_ms"],
            "at most 1.5",
        ),
    ]
    print(f"At {size:,} images:")
    for name, reading, target in targets:
        value = series(results, reading).get(size)
        print(f"  {name:36}{'not measured' if value is None else f'{value:.2f}':>12}   {target}")
