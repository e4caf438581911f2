#!/bin/bash
# Runs in the guest. The agent that gets restarted is a second one, because the first has to report this script's end.
set -euo pipefail
here=$(dirname "$0")
QM_DIR=$(mktemp -d)
export QM_DIR VMID=100 PATH=$QM_DIR:$here:$PATH
cd "$QM_DIR"
printf '#!/bin/sh\nexec python3 -IS %s/qm.py "$@"\n' "$here" > qm
chmod +x qm
tar -xf "$here/examples.tar"

await() { timeout 120 sh -c "until [ -e $1 ]; do sleep 0.2; done"; }

systemd-run --quiet --unit=second-agent --setenv=PATH="$PATH" \
  /usr/sbin/qemu-ga -m unix-listen -p "$PWD/100.qga" -t "$PWD" -f "$PWD/pid" -b guest-shutdown
await 100.qga

# The control: a session of its own does not save a process from the restart.
echo "setsid sleep 600 > /dev/null 2>&1 & echo \$! > $PWD/daemon" | qm guest exec 100 --pass-stdin 1 -- sh > /dev/null
kill -0 "$(< daemon)"

examples/driver/driver.py --via 'qm guest exec 100 --pass-stdin 1 -- proctor-call' --root -- \
  sh -c "cd $PWD; printf 'ran ' >> runs; until [ -e go ]; do sleep 0.2; done; cat runs; echo finished" \
  < /dev/null > printed &
await runs
systemctl restart second-agent
kill -0 "$(< daemon)" 2> /dev/null || echo "the plain daemon died"
touch go
wait $!
cat printed

cd examples
bash -e "$here/trial.sh"
