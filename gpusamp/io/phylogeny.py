"""Trees in Newick, and alignments in FASTA, Clustal, Stockholm, NEXUS or PHYLIP."""

import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, TypeAlias

from gpusamp.errors import InputError, require
from gpusamp.io.fasta import parse_fasta, with_distinct_names
from gpusamp.io.output import PathLike
from gpusamp.io.text import open_text
from gpusamp.tropical.costs import listing
from gpusamp.tropical.tree import Tree

Records: TypeAlias = list[tuple[str, str]]

# How a file starts, and Biopython's names for the dialects that it may be in.
_OPENINGS = {
    r"CLUSTAL|MUSCLE|PROBCONS|MSAPROBS|Kalign": ("clustal",),
    r"# STOCKHOLM": ("stockholm",),
    r"(?i)#NEXUS": ("nexus",),
    r"\d+\s+\d+": ("phylip-relaxed", "phylip", "phylip-sequential"),
}
_CUT_AT = (10, 15, 30)  # the lengths to which PHYLIP, MAFFT and Clustal cut a name


def read_tree(path: PathLike) -> Tree:
    """The one tree in a Newick file."""
    with open_text(path) as text:
        return Tree.from_newick(text.read())


def read_alignment(path: PathLike, tree: Tree | None = None) -> dict[str, str]:
    """{name: sequence}, from a file whose first line tells its format.

    With a `tree`, a name that a program has cut short becomes that of the one leaf that starts with it.
    """
    with open_text(path) as file:
        text = file.read().lstrip()
        formats = next((names for opening, names in _OPENINGS.items() if re.match(opening, text)), None)
        if formats is None:
            return dict(parse_fasta(text.splitlines()))
        records = _parse(text, formats)
        return dict(with_distinct_names(records if tree is None else _with_full_names(records, tree)))


def _parse(text: str, dialects: tuple[str, ...]) -> Records:
    """The records, from the first reader that accepts `text`.

    Biopython goes first because it is ten times as fast. DendroPy reads more kinds of NEXUS and PHYLIP.
    """
    name = dialects[0].partition("-")[0]
    readers: list[Callable[[str], Records]] = [partial(_read_with_biopython, dialect) for dialect in dialects]
    readers += {"nexus": [_read_nexus], "phylip": [_read_wrapped_phylip]}.get(name, [])
    for reader in readers:
        try:
            records = reader(text)
        except InputError:
            raise
        except Exception as error:  # the parsers fail with many types, AssertionError among them
            complaint = str(error) or "it is cut short or malformed"
            continue
        if name != "phylip" or {len(row) for _, row in records} == {int(text.split(None, 2)[1])}:
            return records
        complaint = "its rows do not have the length that its first line gives"
    raise InputError(f"it is not a valid {name} alignment: {complaint[:200]}")


def _read_with_biopython(dialect: str, text: str) -> Records:
    if "\n" not in text.rstrip():  # on which the Clustal reader would never return
        raise InputError("it ends after its first line")
    alignment = require("Bio.AlignIO", "reading alignments").read(io.StringIO(text), dialect)
    return [(record.id, str(record.seq)) for record in alignment]


def _read_wrapped_phylip(text: str) -> Records:
    """Relaxed PHYLIP in which each sequence runs over several lines before the next one starts."""
    dendropy = require("dendropy", "reading this PHYLIP file")
    symbols = sorted(set(text) - {"."})  # a dot may mean "as in the first row", so it must not pass for a gap
    matrix = dendropy.StandardCharacterMatrix.get(
        data=text,
        schema="phylip",
        default_state_alphabet=dendropy.StateAlphabet(symbols, case_sensitive=True),
        taxon_namespace=dendropy.TaxonNamespace(is_case_sensitive=True),
    )
    return [(taxon.label, row.symbols_as_string()) for taxon, row in matrix.items()]


def _read_nexus(text: str) -> Records:
    """The one matrix in `text`. A set of states such as {CT} becomes its IUPAC letter."""
    dendropy = require("dendropy", "reading this NEXUS file")
    closed = (
        text + "]" * text.count("[") + "; end;"
    )  # DendroPy never returns from a TAXA block that stays open
    data = dendropy.DataSet.get(data=closed, schema="nexus", preserve_underscores=True, exclude_trees=True)
    if len(data.char_matrices) != 1 or data.char_matrices[0].data_type == "continuous":
        raise InputError("it must hold exactly one matrix of discrete characters")
    (matrix,) = data.char_matrices
    lengths = {len(row) for row in matrix.values()}
    if len(lengths) != 1 or not re.search(rf"(?i)nchar\s*=\s*{max(lengths)}\b", text):
        raise InputError("its rows do not have the length that NCHAR gives")
    letter = cache(partial(_letter, matrix.default_state_alphabet))
    return [(taxon.label, "".join(map(letter, row))) for taxon, row in matrix.items()]


def _letter(alphabet: Any, state: Any) -> str:
    """The character for one of DendroPy's states, which may be a set of several."""
    if state.symbol:
        return {alphabet.gap_state: "-", alphabet.no_data_state: "?"}.get(state, state.symbol)
    for other in alphabet:
        if other.symbol and {*other.fundamental_states} - {alphabet.gap_state} == {*state.fundamental_states}:
            return _letter(alphabet, other)
    raise InputError(f"no letter stands for the set of states {state}; write ? to make it unknown")


def _with_full_names(records: Records, tree: Tree) -> Iterator[tuple[str, str]]:
    """Yield the records under the names of the leaves that they were cut from."""
    leaves: dict[str, list[str]] = {}
    for leaf in (tree.names[node] for node in tree.leaves):
        for start in {leaf[:length] for length in _CUT_AT}:
            leaves.setdefault(start, []).append(leaf)
    counts = Counter(name for name, _ in records)
    for name, sequence in records:
        matches = leaves.get(name, [name])
        if len(matches) > 1 and (name not in matches or counts[name] > 1):
            raise InputError(
                f"the name {name!r} is cut short, and could be {listing(matches, 3)}; "
                "save the alignment as FASTA, which keeps whole names"
            )
        yield name if name in matches else matches[0], sequence
