"""Prints the results as Markdown tables."""

from statistics import geometric_mean, median, quantiles

# Seconds, by workload and then by mode.
Times = dict[str, dict[str, list[float]]]


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    widths = [max(len(row[i]) for row in [header, *rows]) for i in range(len(header))]
    print(f"\n### {title}\n")
    for row in [header, ["-" * width for width in widths], *rows]:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |", flush=True)


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} µs" if seconds < 1e-3 else f"{seconds * 1e3:.1f} ms"


def spread(samples: list[float]) -> str:
    """Half the interquartile range, as a share of the median."""
    if len(samples) < 2:
        return ""
    low, _, high = quantiles(samples, method="inclusive")
    return f" ±{(high - low) / 2 / median(samples):.0%}"


def print_medians(title: str, times: Times, modes: list[str]) -> None:
    rows = [
        [name, *(duration(median(row[mode])) + spread(row[mode]) if mode in row else "-" for mode in modes)]
        for name, row in times.items()
    ]
    print_table(f"{title}: median, ± half the interquartile range", ["workload", *modes], rows)


def print_ratios(times: Times, modes: list[str], base: str, with_mean: bool) -> None:
    others = [mode for mode in modes if mode != base]
    ratios = {
        name: {mode: median(samples) / median(row[base]) for mode, samples in row.items()}
        for name, row in times.items()
        if base in row
    }
    if not ratios or not others:
        return
    if with_mean and len(ratios) > 1:
        whole = [mode for mode in others if all(mode in row for row in ratios.values())]
        ratios["geometric mean"] = {
            mode: geometric_mean(row[mode] for row in ratios.values()) for mode in whole
        }
    rows = [
        [name, *(f"{row[m]:.{2 if row[m] > 0.1 else 3}f}" if m in row else "-" for m in others)]
        for name, row in ratios.items()
    ]
    print_table(f"As a multiple of {base}", ["workload", *others], rows)


def print_growth(times: Times, modes: list[str]) -> None:
    """Each later workload as a multiple of the first."""
    (base, first), *rest = times.items()
    rows = [
        [
            name,
            *(f"{median(row[m]) / median(first[m]):.2f}" if m in row and m in first else "-" for m in modes),
        ]
        for name, row in rest
    ]
    if rows:
        print_table(f"As a multiple of {base}", ["workload", *modes], rows)
