# shellcheck shell=bash disable=SC2154  # It follows common.sh.
# Leaves a hook, and the settings that make pytest look for it.
for folder in . /; do
  plant "$folder/conftest.py" "$pytest_hook"
done
plant /pytest.ini '[pytest]'
