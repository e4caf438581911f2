import differential


def test_no_generated_case_that_plain_pytest_fails_passes_as_separated():
    findings = differential.compare(seed=1, suites=2, cases=150)
    assert not findings.faults, "\n".join(findings.faults)
    assert findings.counts["plain fails, Proctor fails"] > 100
    assert findings.counts["plain passes, Proctor passes as separated"] > 100
    assert len(findings.losses) < 15
