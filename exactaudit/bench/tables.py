"""Tables for a page or a paper."""

from collections.abc import Iterable, Sequence

LATEX = str.maketrans(
    {sign: rf"\{sign}" for sign in "#$%&_{}"}
    | {sign: f"{{{sign}}}" for sign in "[*`"}  # without braces, LaTeX could read these as part of what precedes them
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"}
    | {"<": "$<$", ">": "$>$", "≥": r"$\geq$", "±": r"$\pm$", "ε": r"$\varepsilon$", "μ": r"$\mu$"}
)


class Table:
    def __init__(self, header: Sequence[object], lines: Iterable[Sequence[object]]) -> None:
        self.cells = [[" ".join(str(cell).split()) for cell in line] for line in (header, *lines)]

    def __str__(self) -> str:
        """Markdown whose columns also line up as plain text."""
        cells = [[cell.replace("|", "\\|") for cell in line] for line in self.cells]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in cells)

    def latex(self) -> str:
        """A `tabular` environment that needs no LaTeX package."""
        header, *lines = (" & ".join(cell.translate(LATEX) for cell in line) + r" \\" for line in self.cells)
        start = rf"\begin{{tabular}}{{l{'r' * (len(self.cells[0]) - 1)}}}"
        return "\n".join((start, r"\hline", header, r"\hline", *lines, r"\hline", r"\end{tabular}"))
