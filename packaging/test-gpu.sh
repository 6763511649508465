#!/bin/sh
# In a bundle, as bin/test-gpu: runs the tests that need a GPU.
set -eu
cd "$(dirname "$0")/.."
exec tests/run.sh bin/tiletune tests/bin/*
