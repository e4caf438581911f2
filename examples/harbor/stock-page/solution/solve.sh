#!/bin/bash
set -euo pipefail

busybox wget -q -O - http://inventory:8000/stock | sed -n 's/ 0$//p' | sort > sold-out
busybox httpd -p 80 -h /app
