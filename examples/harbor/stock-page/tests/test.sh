#!/bin/bash
page=$(busybox wget -q -O - http://localhost/sold-out)
if [[ $page == $'hinges\nwashers' ]]; then
  echo 1
else
  echo 0
fi > /logs/verifier/reward.txt
