#!/usr/bin/env bash
# Times the opening of an hour's timeline of 1,000 buckets in Chromium, against that of a minute of 3.
set -euo pipefail
cd "$(dirname "$0")/../.."

make test ONLY=timeline::
node reports/web/tests/open.mjs target/tmp/hour-timeline.html 9 target/tmp/failover-timeline.html
