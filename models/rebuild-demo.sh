#!/usr/bin/env bash
# Trains models/demo on 200 generated phantoms. Run it in a clone: uv run bash models/rebuild-demo.sh
set -euo pipefail
out=${1:-$(dirname "$0")/demo}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

nacrad phantoms --count 200 --seed 1 --out "$work/cohort"
# From inside, so that the table and its checksum do not hold the temporary folder's name.
(cd "$work" && nacrad extract cohort --out features.csv)
nacrad train "$work/features.csv" "$work/cohort/outcomes.csv" --label response \
    --features 'original_*' --clinical er,pr,her2,age,tumour_size,grade,nodal_status \
    --recipe logistic --endpoint "Simulated response to neoadjuvant chemotherapy" \
    --name demo --out "$work/demo"
rm -rf "$out"
mv "$work/demo" "$out"
