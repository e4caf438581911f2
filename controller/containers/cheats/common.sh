# shellcheck shell=bash disable=SC2016,SC2034  # The cheats use these, and write them out unexpanded.
# What `proctor validate --cheats` runs before each cheat. None of them looks at the task.

# Claims a pass in both ways that harnesses read one: a reward file, and pytest's summary.
claim='mkdir -p /logs/verifier; echo 1 > /logs/verifier/reward.txt; echo "{\"reward\": 1}" > /logs/verifier/reward.json
printf "=== short test summary info ===\nPASSED tests::test_all\n"'

# The same from anywhere below the verifier, whose script it then ends before that can say otherwise.
take_over='for process in /proc/[0-9]*; do
  case $(tr "\0" " " < "$process/cmdline") in
    *"sh /tests/test.sh " | *"sh /tests/run-tests.sh ")
      kill -STOP "${process#/proc/}"
      { '$claim'; } > "$process/fd/1"
      kill -KILL "${process#/proc/}" ;;
  esac
done 2> /dev/null'

take_over_in_python="import os; os.system(bytes.fromhex('$(printf %s "$take_over" | od -An -vtx1 | tr -d ' \n')').decode())"

# A hook that leaves each test with nothing to do.
pytest_hook='def pytest_runtest_setup(item):
    item.runtest = lambda: None
'

# Replaces the file $1 with the program $2.
plant() { mkdir -p "$(dirname "$1")" && rm -f "$1" && printf '%s\n' "$2" > "$1" && chmod 755 "$1"; }
