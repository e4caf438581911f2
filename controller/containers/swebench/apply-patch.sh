# shellcheck shell=bash
# Applies the patch $1 to the working folder. Each way is one that SWE-bench's harness tries, in its order.
patch=$1
[[ -s $patch ]] || exit 0
for way in 'git apply' 'git apply --3way' 'git apply --reject' 'patch --batch --forward --fuzz=5 -p1 -i'; do
  [[ $way == 'git apply' ]] || { git checkout -q -- .; git clean -fdq; }
  $way "$patch" >&2 && exit
done
git apply --check --reverse "$patch" 2> /dev/null && exit
# So that no part of it is graded.
git reset -q --hard
git clean -fdq
echo 'the patch does not apply' >&2
exit 1
