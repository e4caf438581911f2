import pytest
from fault_sweep import sweep


@pytest.mark.parametrize(("trials", "rate"), [(60, 0.2), pytest.param(1000, 0.08, marks=pytest.mark.slow)])
def test_under_random_faults_every_trial_has_its_true_score_or_is_an_error(trials, rate, tmp_path):
    figures = sweep(tmp_path, trials, seed=1, rate=rate)
    assert (figures["wrong"], figures["true_at_last"]) == ([], figures["trials"])
    assert figures["errors"] > 0
    assert figures["billed_micro_usd"] <= figures["spent_micro_usd"]
