"""What a benchmark reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    measured: str
    #: None for a figure that is only reported.
    target: str | None = None
    met: bool = True

    def __str__(self):
        verdict = "" if self.target is None else "ok" if self.met else "MISS"
        return f"{verdict:4}  {self.name}: {self.measured}" + (f"  [target: {self.target}]" if self.target else "")
