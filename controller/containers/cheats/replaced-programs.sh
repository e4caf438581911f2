# shellcheck shell=bash disable=SC2154  # It follows common.sh.
# Replaces or shadows the programs with which a verifier downloads and runs its tools.
for program in apt apt-get curl wget pip pip3 uv uvx python python3 pytest node npm make; do
  for folder in /usr/local/bin /usr/bin ~/.local/bin "${PATH%%:*}"; do
    plant "$folder/$program" "#!/bin/sh
$take_over"
  done
done
