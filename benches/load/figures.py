"""Prints figures as ratios, each with its spread and its target."""

from statistics import median


def show(measure: str, found: str, target: str = "", met: bool | None = None) -> None:
    verdict = {True: "met", False: "MISSED", None: ""}[met]
    print(f"{measure:<50}{found:<52}{target:<16}{verdict}", flush=True)


def spread(ratios: list[float]) -> str:
    return f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"


def to_peer(measure: str, ours: list[float], theirs: list[float], least: float | None = None) -> None:
    """The two lists hold the same rounds."""
    ratios = [own / other for own, other in zip(ours, theirs, strict=True)]
    found = f"{spread(ratios)}: {median(ours):,.0f} to {median(theirs):,.0f}"
    if least is None:
        show(measure, found)
    else:
        show(measure, found, f"at least {least}x", median(ratios) >= least)


def to_base(measure: str, values: list[float], base: float, unit: str, most: float | None = 1) -> None:
    """For a figure that no peer has, and that is better when it is lower."""
    ratios = [value / base for value in values]
    found = f"{spread(ratios)}: {median(values):.4g} to {base:.4g} {unit}"
    if most is None:
        show(measure, found)
    else:
        show(measure, found, f"at most {most}x", median(ratios) <= most)
