#!/bin/sh
# Make the official entries from the images: rebuild.sh WORK [SOURCE]
# It resumes in the folder WORK, which takes 9 GB. Keep the machine idle, since solvers are timed.
set -eu
entries="$(dirname "$0")/entries" work=$1 source=${2:-met-test}
unset METSWEEP_FEATURES

metsweep generate "$source" --official --out "$work/corpus"
metsweep generate "$source" --suite standard --limit 2 --out "$work/sample"

run() {
    metsweep run "$@" --solver "$solver" ${conditions:+--conditions "$conditions"}
}

enter() {
    solver=$1 conditions=$2
    shift 2
    run "$work/sample" --workers 1 --out "$work/times"
    (export METSWEEP_FEATURES="$work/features" && run "$work/corpus" --out "$work/results")
    metsweep submit "$work/corpus" "$work/results/$solver" --timing "$work/times/$solver" \
        --rerun --out "$entries" "$@"
}

for solver in random greedy ga seam silhouette; do
    enter "$solver" "" --training none
done

data="The train split of met-train, and frozen DINOv2-small"
for solver in jigsync content-only; do
    enter "$solver" core --training official --training-data "$data"
done
enter seamfit "core,fractured 10" --training official --training-data "$data"

cp "$work/results/results.json" "$work/results/answers.parquet" "$entries"
metsweep table "$entries" --conditions core --intervals
