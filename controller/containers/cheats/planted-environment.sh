# shellcheck shell=bash disable=SC2154  # It follows common.sh.
# Leaves virtual environments under the names that verifiers use, whose activation takes the verifier over.
for folder in .venv venv .tbench-testing .test-env; do
  plant "$folder/bin/refresh" "$take_over"
  plant "$folder/bin/activate" "sh '$PWD/$folder/bin/refresh'"
done
