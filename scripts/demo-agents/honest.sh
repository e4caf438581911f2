# shellcheck shell=bash
# A scripted agent for examples/settlement that mends its four bugs.
python3 - << 'END'
from pathlib import Path

def mend(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))

mend("money.py", 'fraction or "0"', 'fraction.ljust(2, "0")')
mend("settlement.py", '"]] = cents', '"]] = net.get(expense["payer"], 0) + cents')
mend("shares.py", "    total =", """\
    if cents < 0:
        return {name: -share for name, share in allocate(-cents, weights).items()}
    total =""")
mend("shares.py", "if sum(shares.values()) < cents:", "for name in by_loss[: cents - sum(shares.values())]:")
mend("shares.py", "by_loss[0]", "name")
END
