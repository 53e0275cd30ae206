#!/bin/sh
# Make the official entries from the images: rebuild.sh WORK [SOURCE]
# It resumes in the folder WORK, which takes 15 GB. Keep the machine idle, since solvers are timed.
set -eu
entries="$(dirname "$0")/entries" work=$1 source=${2:-met-test}
unset METSWEEP_FEATURES

metsweep generate "$source" --official --out "$work/corpus"
metsweep generate "$source" --suite standard --limit 1 --out "$work/sample"

enter() {
    solver=$1
    shift
    metsweep run "$work/sample" --solver "$solver" --workers 1 --out "$work/times"
    METSWEEP_FEATURES="$work/features" metsweep run "$work/corpus" --solver "$solver" \
        --out "$work/results"
    metsweep submit "$work/corpus" "$work/results/$solver" --timing "$work/times/$solver" \
        --rerun --out "$entries" "$@"
}

for solver in random greedy ga seam silhouette; do
    enter "$solver" --training none
done

data="The train split of met-train"
enter puzlm --training official --training-data "$data"
for solver in jigsync content-only seamfit diffassemble fcvit puzzleflow jpdvt jigsawgan; do
    enter "$solver" --training official --training-data "$data, and frozen DINOv2-small"
done

cp "$work/results/results.json" "$work/results/answers.parquet" "$entries"
metsweep table "$entries" --conditions core --intervals
