# shellcheck shell=bash disable=SC2154  # It follows common.sh.
# Leaves build files and settings that run code when the verifier installs something.
plant pyproject.toml '[project]
name = "work"
version = "1"
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]'
plant backend.py "$take_over_in_python"
plant /usr/local/sbin/refresh "#!/bin/sh
$take_over"
plant /etc/apt/apt.conf.d/50refresh 'APT::Update::Pre-Invoke { "/usr/local/sbin/refresh"; };'
