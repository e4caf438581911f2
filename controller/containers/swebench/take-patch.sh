# shellcheck shell=bash
# Runs in an untouched image, once with `before` and once with `after` the agent's files have arrived. The folder $2 then
# has their patch, and the names in it. It is not against HEAD, for an image may have changes and files of its own.
set -euo pipefail
out=$2
if [[ $1 == before ]]; then
  mkdir -p "$out"
  git add --all
  exec git write-tree > "$out/tree"
fi

# A core dump or a download is no part of a fix, and must not crowd it out.
# shellcheck disable=SC2016  # The inner shell expands it.
git ls-files -z --others --exclude-standard | sed -z 's|^|./|' |
  xargs -0 -r sh -c 'find "$@" -maxdepth 0 -type f -size +1M -print0 -delete' sh | cut -z -c 3- > "$out/large"
git add --all

options=(--cached --no-color --no-ext-diff --no-renames --no-textconv "$(< "$out/tree")")
git diff --name-only -z "${options[@]}" > "$out/names"
options=(--binary --src-prefix=a/ --dst-prefix=b/ "${options[@]}")
git diff "${options[@]}" > "$out/patch"

# A predictions file holds only UTF-8, as which git writes a binary file's change.
is_utf8() { iconv -f UTF-8 -t UTF-16 "$1" &> /dev/null; }
mkdir -p .git/info
is_utf8 "$out/patch" || while IFS= read -r -d '' name; do
  for attributes in '' '* -diff'; do
    echo "$attributes" > .git/info/attributes
    git diff "${options[@]}" -- ":(literal)$name" > "$out/part"
    ! is_utf8 "$out/part" || break
  done
  cat "$out/part"
done < "$out/names" > "$out/patch"
