"""Prints figures. With a peer, each time is also given in its passes, which compare across machines."""

from collections.abc import Mapping
from pathlib import Path

from benchmarks.timings import peer


class Report:
    def __init__(self, network: Path | None) -> None:
        self.peer = network

    def plain(self, name: str, value: float, unit: str) -> None:
        print(f"{name}: {value:.3g} {unit}" if value < 1000 else f"{name}: {value:.0f} {unit}", flush=True)

    def time(self, name: str, seconds: float) -> None:
        self.times(name, {"": seconds})

    def times(self, name: str, seconds: Mapping[str, float]) -> None:
        unit = peer.pass_seconds(self.peer) if self.peer else None  # measured anew, as the machine is now
        print(name + (f" (a peer pass: {unit * 1000:.1f} ms)" if unit else ""))
        for way, taken in seconds.items():
            print(
                f"  {way:20}{taken * 1000:10.1f} ms" + (f"{taken / unit:10.2f} passes" if unit else ""),
                flush=True,
            )
