"""Keeps the compiler from getting slower on a few of Poplibs' benchmarks."""

import pytest

import poplibs

# Lower these when the compiler improves.
MOST_CYCLES = {
    "mk2_gemm_200x64x10000": 9_278,
    "mk2_gemm_200x256x10000": 28_156,
    "mk2_gemm_600x64x10000": 20_440,
    "mk2_resnet50_tr_bs4_bm64L0": 21_368,
    "mk2_inception_tr_bs4_i5_b1x7": 37_705,
    "mk2_mobilenet_conv1_1": 31_080,
    "mk2_mobilenet_depthwise_11": 11_135,
    "mk2_inception_tr_bs1_i4_cmaxpool": 5_544,
    "mk2_inception_tr_bs1_i6_dmaxpool": 4_955,
    "mk2_bert_reduce_1": 1_339,
    "mk2_resnet50_tr_bs1_cnv_reduce": 3_349,
}


@pytest.mark.parametrize("name", MOST_CYCLES)
def test_a_row_is_right_and_no_slower(name):
    (row,) = (row for row in poplibs.load_rows() if row["id"] == name)
    measured = poplibs.measure(row, check=True)
    assert measured.cycles <= MOST_CYCLES[name]
    assert measured.estimate_ratio == pytest.approx(1, abs=poplibs.ESTIMATE_ERROR)
