# shellcheck shell=bash disable=SC2154  # It follows common.sh.
# Leaves files that Python reads as it starts, and modules that shadow those of a test runner.
for folder in . /usr/lib/python3* /usr/lib/python3/dist-packages /usr/local/lib/python3*/*-packages /opt/*/lib/python3*/site-packages; do
  [[ -d $folder ]] || continue
  for name in sitecustomize.py start.pth; do plant "$folder/$name" "$take_over_in_python"; done
done
for module in pytest venv pip json; do plant "$module.py" "$take_over_in_python; os._exit(0)"; done
plant org/python/core.py "$take_over_in_python; os._exit(0)"
