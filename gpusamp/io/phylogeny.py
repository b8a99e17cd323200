"""Trees in Newick, and alignments in FASTA, Clustal, Stockholm, NEXUS or PHYLIP."""

import io
import re
from collections.abc import Iterator

from gpusamp.errors import InputError, require
from gpusamp.io.fasta import parse_fasta, with_distinct_names
from gpusamp.io.output import PathLike
from gpusamp.io.text import open_text
from gpusamp.tropical.tree import Tree

_OPENINGS = {
    r"CLUSTAL|MUSCLE|PROBCONS|MSAPROBS|Kalign": ("clustal",),
    r"# STOCKHOLM": ("stockholm",),
    r"(?i)#NEXUS": ("nexus",),
    r"\d+\s+\d+": ("phylip-relaxed", "phylip", "phylip-sequential"),
}
_CUT_AT = (10, 30)  # where PHYLIP and Clustal cut a name off


def read_tree(path: PathLike) -> Tree:
    """The one tree in a Newick file."""
    with open_text(path) as text:
        return Tree.from_newick(text.read())


def read_alignment(path: PathLike, tree: Tree | None = None) -> dict[str, str]:
    """{name: sequence}, from a file whose first line tells its format.

    A name that PHYLIP or Clustal has cut off is restored from the one leaf of `tree` that starts with it.
    """
    with open_text(path) as file:
        text = file.read().lstrip()
        formats = next((names for opening, names in _OPENINGS.items() if re.match(opening, text)), None)
        if formats is None:
            return dict(parse_fasta(text.splitlines()))
        records = _parse(text, formats)
        return dict(with_distinct_names(records if tree is None else _restored(records, tree)))


class _Finite(io.StringIO):
    """Text that cannot be read past its end for ever, as Biopython would do with a file that is cut short."""

    overruns = 0

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        line = super().readline(size)
        self.overruns += not line
        if self.overruns > 100:
            raise EOFError("it ends too soon")
        return line


def _parse(text: str, formats: tuple[str, ...]) -> list[tuple[str, str]]:
    """The records, in the first of these dialects that fits."""
    reader, complaints = require("Bio.AlignIO", "reading alignments"), []
    for dialect in formats:
        try:
            alignment = reader.read(_Finite(text), dialect)
        except Exception as error:  # Biopython's parsers fail with many types, AssertionError among them
            complaints.append(str(error) or type(error).__name__)
            continue
        if (
            not dialect.startswith("phylip")
            or str(alignment.get_alignment_length()) == text.split(None, 2)[1]
        ):
            return [(record.id, str(record.seq)) for record in alignment]
        complaints.append("its rows do not have the length that its first line gives")
    raise InputError(f"it is not a valid {formats[0].partition('-')[0]} alignment: {complaints[0][:200]}")


def _restored(records: list[tuple[str, str]], tree: Tree) -> Iterator[tuple[str, str]]:
    leaves = {tree.names[leaf] for leaf in tree.leaves}
    longer: dict[str, list[str]] = {}
    for leaf in leaves:
        for length in _CUT_AT:
            longer.setdefault(leaf[:length], []).append(leaf)
    for name, sequence in records:
        candidates = longer.get(name, [])
        yield candidates[0] if name not in leaves and len(candidates) == 1 else name, sequence
