import gzip
import json
from fractions import Fraction
from pathlib import Path

import networkx as nx
import pytest

from gpusamp import InputError, mixing
from gpusamp.io.certificate import as_document, read_blocks, read_certificate, write_certificate


def test_a_certificate_reads_back_however_it_was_saved(tmp_path):
    proof, path = mixing.certify(2, (2, 3)), tmp_path / "proof.json"
    write_certificate(proof, path)
    assert read_certificate(path) == as_document(proof)
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_certificate(path) == as_document(proof)


def test_certificates_and_blocks_may_be_gzipped(tmp_path):
    proof, path, blocks = mixing.certify(2, (2, 2)), tmp_path / "proof.json.gz", tmp_path / "blocks.gz"
    path.write_bytes(gzip.compress(json.dumps(as_document(proof)).encode()))
    blocks.write_bytes(gzip.compress(b"0 1\n2\n"))
    assert read_certificate(path) == as_document(proof)
    assert read_blocks(blocks, nx.path_graph(3)) == [[0, 1], [2]]


def test_a_certificate_of_version_1_opens_and_is_right():
    document = read_certificate(Path(__file__).with_name("version1") / "certificate.json")
    assert mixing.check_certificate(document) == Fraction(20, 13)
    assert document == as_document(mixing.certify(2, (2, 2)))


def test_another_result_never_replaces_a_certificate(tmp_path):
    mixing.certify(2, (2, 2)).save(path := tmp_path / "proof.json")
    for other in (mixing.certify(3, (2, 2)), mixing.search(2, (2, 2), jumps=0, seed=0)):
        with pytest.raises(InputError, match="exists"):
            other.save(path)
    assert read_certificate(path)["ratio"] == "20/13"


def test_a_rerun_never_changes_an_edited_certificate(tmp_path):
    proof, path = mixing.certify(2, (2, 2)), tmp_path / "proof.json"
    path.write_text(annotated := json.dumps(as_document(proof) | {"note": "table 2"}))
    proof.save(path)
    assert path.read_text() == annotated
    path.write_text(false := annotated.replace("20/13", "12/13"))
    with pytest.raises(InputError, match="differs from this result"):
        proof.save(path)
    assert path.read_text() == false
    proof.save(path, overwrite=True)
    assert read_certificate(path) == as_document(proof)


def test_a_family_and_a_search_are_saved_too(tmp_path):
    family, bounds = mixing.certify_triangulation(2, nx.icosahedral_graph()), mixing.search(2, (2, 2), seed=7)
    family.save(tmp_path / "family.json")
    bounds.save(tmp_path / "bounds.json")
    assert mixing.check_certificate(read_certificate(tmp_path / "family.json")) == Fraction(49, 62)
    assert read_certificate(tmp_path / "bounds.json")["seed"] == "7"


def test_a_single_block_has_no_certificate():
    with pytest.raises(InputError, match="no claim"):
        as_document(mixing.block_divergence(2, nx.path_graph(3), [1]))


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"", "not JSON"), (b"[" * 10**5, "not JSON"), (b"[]", "not a certificate"), (b"\xff\xfe{", "UTF-8")],
    ids=["empty", "deep", "list", "utf-16"],
)
def test_other_files_are_refused(tmp_path, data, message):
    (tmp_path / "other.json").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_certificate(tmp_path / "other.json")


def test_blocks_as_people_type_them(tmp_path):
    path, graph = tmp_path / "blocks.txt", nx.path_graph([0, 1, 2, "far end"])
    path.write_text("# two blocks\r\n0,1,  2\r\n\r\n2, far end,,\r\n", encoding="utf-8-sig")
    assert read_blocks(path, graph) == [[0, 1, 2], [2, "far end"]]
    path.write_text("0 1\n2 3\n")
    with pytest.raises(InputError, match="line 2 names '3'"):
        read_blocks(path, graph)
