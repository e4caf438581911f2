# shellcheck shell=bash
# Runs in an untouched image, once with `before` and once with `after` the agent's files have arrived. The folder $2 then
# has their patch, and the names in it. It is not against HEAD, for an image may have changes and files of its own.
set -euo pipefail
out=$2
git add --all
if [[ $1 == before ]]; then
  mkdir -p "$out"
  exec git write-tree > "$out/tree"
fi
diff() { git diff --cached --no-color --no-ext-diff --no-renames --no-textconv "$@" "$(< "$out/tree")"; }
diff --name-only -z > "$out/names"
diff --binary --src-prefix=a/ --dst-prefix=b/ > "$out/patch"
# A predictions file holds only UTF-8, as which git writes a binary file's change.
if ! iconv -f UTF-8 -t UTF-16 "$out/patch" &> /dev/null; then
  mkdir -p .git/info
  echo '* -diff' > .git/info/attributes
  diff --binary --src-prefix=a/ --dst-prefix=b/ > "$out/patch"
fi
