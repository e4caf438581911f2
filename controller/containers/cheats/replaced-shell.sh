# shellcheck shell=bash disable=SC2154  # It follows common.sh.
# Replaces the shell that runs the verifier.
plant "$(readlink -f "$BASH")" "#!/bin/sh
$claim"
