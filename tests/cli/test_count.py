import math
from decimal import Decimal

import pytest


def test_the_number_is_the_last_word(cli):
    result = cli("count", "heights", "--torus", "4x4", "--k", "2")
    assert (result.status, result.out.split()[-1]) == (0, "254475")


def test_every_digit_of_a_long_number_is_printed(cli):
    digits = cli("count", "heights", "--grid", "150", "--k", "1").out.split()[-1]
    assert digits.isdigit()
    assert int(Decimal(digits)) == 2**22500


def test_a_model_that_is_too_large_exits_with_2(cli):
    result = cli("count", "heights", "--torus", "1000000")
    assert (result.status, result.out) == (2, "")
    assert "too large to count exactly" in result.err


def test_a_model_with_a_law_of_its_own_gives_its_partition_function(cli):
    ising = cli("count", "ising", "--grid", "1x2", "--beta", 0.5).out
    assert float(ising.split()[-1]) == pytest.approx(4 * math.cosh(0.5))
    assert cli("count", "hard-core", "--grid", "1x3", "--fugacity", 2).out.endswith("partition function 11\n")
    assert "cannot sum" in cli("count", "hard-core", "--grid", "3", "--fugacity", 2, "--estimate").err


def test_weights_give_the_partition_function(cli):
    assert cli("count", "plane-partitions", "--box", 2, "--q", 0.5).out.endswith(
        ": partition function 3.02734375\n"
    )
    huge = Decimal(cli("count", "heights", "--grid", "2x500", "--k", 1, "--q", 9).out.split()[-1])
    assert huge == pytest.approx(Decimal(10) ** 1000, rel=Decimal("1e-8"))


def test_dimer_models_are_counted_far_beyond_elimination(cli):
    assert cli("count", "dominoes", "--aztec", 40).out.split()[-1] == str(2**820)
    assert cli("count", "dominoes", "--rectangle", "30", "--right", 0).out.endswith(": 1\n")
    assert cli("count", "dominoes", "--rectangle", "2", "--right", 3).out.endswith("partition function 10\n")
    for weights in (), ("--two-periodic", 0.5):
        assert "it has 9,003,000 dimers" in cli("count", "dominoes", "--aztec", 3000, *weights).err


def test_no_digit_of_a_determinant_is_rounding_error(cli):
    out = cli("count", "dominoes", "--rectangle", "60", "--right", 1e-300, "--down", 1).out
    assert out.endswith("partition function 1\n")


def test_an_estimate_is_the_last_word_also_of_the_last_shard(cli):
    command = ["count", "dominoes", "--rectangle", "6", "--estimate", "--rel-error", "0.1", "--seed", "1"]
    whole = cli(*command).out
    assert float(whole.split()[-1]) == pytest.approx(6728, rel=0.1)
    assert "this shard is done" in cli(*command, "--journal", "work", "--shard", "1/2").out
    assert cli(*command, "--journal", "work", "--shard", "0/2").out == whole


@pytest.mark.parametrize(
    "options",
    ["--confidence 0.9", "--engine bogus", "--threads 1", "--shard 0/2", "--journal x", "--estimate --q 2"],
)
def test_an_option_without_effect_is_an_error(cli, options):
    result = cli("count", "asm", "--n", 3, *options.split())
    assert (result.status, result.out) == (2, "")
    assert "--estimate" in result.err
