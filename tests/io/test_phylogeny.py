import itertools
import random
import textwrap

import pytest
from Bio import AlignIO
from Bio.Align import MultipleSeqAlignment
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord

from gpusamp import InputError
from gpusamp.io.phylogeny import read_alignment
from gpusamp.tropical import Tree

ROWS = {"Opuntia_with_a_name_of_over_30_characters": "ACGT-N" * 20, "b": "ACRTTT" * 20}


@pytest.mark.parametrize(
    "dialect", ["fasta", "clustal", "stockholm", "nexus", "phylip", "phylip-relaxed", "phylip-sequential"]
)
def test_every_format_gives_the_same_rows(tmp_path, dialect):
    records = [SeqRecord(Seq(row), name, annotations={"molecule_type": "DNA"}) for name, row in ROWS.items()]
    AlignIO.write(MultipleSeqAlignment(records), tmp_path / "rows", dialect)
    assert read_alignment(tmp_path / "rows", Tree([-1, 0, 0], [None, *ROWS])) == ROWS


def nexus(options, matrix):
    return f"#NEXUS\nbegin data;\ndimensions ntax=2 nchar=4;\nformat {options};\nmatrix\n{matrix}\n;\nend;\n"


def mafft(*names):
    rows = "".join(f"{name[:15]:15} acgt\n" for name in names)
    return f"CLUSTAL format alignment by MAFFT FFT-NS-2 (v7.505)\n\n\n{rows}{'':15} ****\n"


BLOCKS = """#NEXUS
begin taxa; [the labels] dimensions ntax=2; taxlabels a-1 b; end;
begin characters; dimensions nchar=4; format datatype=dna interleave; matrix
a-1 AC
b AC

a-1 G{CT}
b GT
; end;
begin trees; translate 1 a-1, 2 b; tree t = (1,2); end;
"""


@pytest.fixture
def read(tmp_path):
    def read(text, *leaves):
        (tmp_path / "rows").write_text(text)
        tree = Tree([-1] + [0] * len(leaves), [None, *leaves]) if leaves else None
        return read_alignment(tmp_path / "rows", tree)

    return read


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (nexus("datatype=standard", "a 01?-\nb 0121"), {"a": "01?-", "b": "0121"}),
        (
            nexus('datatype=standard symbols="01" missing=N gap=~', "a 01N~\nb 1{01}(01)0"),
            {"a": "01?-", "b": "1??0"},
        ),
        (nexus("datatype=dna", "a-1 AC{CT}(AG)\nb_2 AC{ACGT}-"), {"a-1": "ACYR", "b_2": "ACN-"}),
        (nexus("datatype=dna matchchar=.", "a-1 ACGT\n'b c' ..A."), {"a-1": "ACGT", "b c": "ACAT"}),
        (nexus("datatype=protein", "a AC{DN}T\nb ACGX"), {"a": "ACBT", "b": "ACGX"}),
        (nexus("datatype=dna missing=X gap=~", "a AC~X\nb ACGT"), {"a": "AC-?", "b": "ACGT"}),
        (BLOCKS, {"a-1": "ACGY", "b": "ACGT"}),
        ("2 8\nHomo_sapiens ACGT\nacgt\nb AC-T\nAC?T\n", {"Homo_sapiens": "ACGTacgt", "b": "AC-TAC?T"}),
        ("2 8\nalpha ACGT\nbeta  AC-T\n\nACGT\nACGA\n", {"alpha": "ACGTACGT", "beta": "AC-TACGA"}),
        ("2 3\nA A\nC G\n  G C\n  AA\n", {"A": "AGC", "C": "GAA"}),
        (" 2 4\na\nMKLV\n\nA\nMK\nIV\n", {"a": "MKLV", "A": "MKIV"}),
    ],
)
def test_alignments_as_programs_write_them(read, text, rows):
    assert read(text) == rows


def test_phylip_gives_the_same_rows_however_it_is_wrapped(read):
    rng = random.Random(1)
    names = [("Homo_sapie", "Pan_troglo", "Mus_muscul"), ("a", "Pan", "Gorilla_gorilla")]
    for some, length, width in itertools.product(names, (20, 60, 110, 125), (10, 20, 50)):
        rows = {name: "".join(rng.choices("ACGT", k=length)) for name in some}
        lines = {
            name: [" ".join(textwrap.wrap(line, 10)) for line in textwrap.wrap(row, width)]
            for name, row in rows.items()
        }
        named = [[f"{name} {first}", *rest] for name, (first, *rest) in lines.items()]
        for body in (
            itertools.chain(*named),
            itertools.chain(*zip(*named, strict=True)),
            itertools.chain(*([name, *rest] for name, rest in lines.items())),
        ):
            assert read(f" 3 {length}\n" + "\n".join(body) + "\n") == rows


def test_a_nexus_file_that_is_cut_anywhere_in_its_data_is_refused(read):
    for stop in range(len("#NEXUS"), BLOCKS.index("b GT") + len("b GT")):
        with pytest.raises(InputError):
            read(BLOCKS[:stop])


def test_a_refused_set_of_states_does_not_affect_the_next_file(read):
    with pytest.raises(InputError, match="no letter stands for the set"):
        read(nexus("datatype=protein", "a AC{AC}T\nb ACGX"))
    assert read(nexus("datatype=protein", "a-1 ACAT\nb ACGX")) == {"a-1": "ACAT", "b": "ACGX"}


def test_names_that_mafft_cut_are_matched_unless_they_are_ambiguous(read):
    leaves = ["Homo_sapiens_neanderthalensis", "Homo_sapiens_sapiens", "Pan"]
    assert list(read(mafft(*leaves), *leaves)) == leaves
    for leaves in (
        ["Canis_lupus_familiaris", "Canis_lupus_famelicus"],
        ["Canis_lupus_fam", "Canis_lupus_fam2"],
    ):
        with pytest.raises(InputError, match=f"'Canis_lupus_fam' is cut short, and could be {leaves[0]}, "):
            read(mafft(*leaves), *leaves)


def test_a_whole_name_is_kept_though_another_starts_with_it(read):
    leaves = ["sample_001", "sample_0012"]
    assert list(read(mafft(*leaves), *leaves)) == leaves


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 4\na ACGT\nb AC\n", "not a valid phylip"),
        ("2 4\na ACGT\nb ..C.\n", "'.' may be a gap"),
        ("3 4\na ACGT\nb ACGT\n", "of 3 sequences of 4 symbols"),
        ("2 3\nA A\nC G\nG C\nAA\n", "both as interleaved and as sequential"),
        (nexus("datatype=dna", "a ACGT\na ACGA"), "repeats the name 'a'"),
        (nexus("datatype=dna", "a ACGT"), "rows that NTAX gives"),
        (nexus("datatype=dna interleave", "a-1 AC\nb AC"), "the length that NCHAR gives"),
        (nexus("datatype=continuous", "a 1 2 3 4\nb 1 2 3 4"), "discrete characters"),
        (nexus('datatype=standard symbols="012"', "a 012{01}\nb 0121"), "set of states {0,1}"),
        ("CLUSTAL\n\n\n", "ends after its first line"),
        ("(a,b);", "not FASTA"),
    ],
)
def test_a_broken_alignment_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
