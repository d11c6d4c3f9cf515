"""One line for each figure."""

from dataclasses import dataclass, field


@dataclass
class Report:
    missed: list[str] = field(default_factory=list)

    def figure(self, name: str, value: float, unit: str = "", most: float | None = None) -> None:
        """Prints the figure, and remembers it if it is above `most`."""
        shown = f"{value} {unit}" if isinstance(value, int) else f"{value:.3g} {unit}"
        verdict = ""
        if most is not None:
            verdict = f"{'within' if value <= most else 'ABOVE'} {most:g}"
            if value > most:
                self.missed.append(name)
        print(f"  {name:58} {shown:12} {verdict}".rstrip(), flush=True)
