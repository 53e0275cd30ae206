#!/bin/sh
# Make the official entries from the images: rebuild.sh WORK [SOURCE]
# It resumes in the folder WORK, which takes 4 GB. Keep the machine idle, since solvers are timed.
set -eu
entries="$(dirname "$0")/entries" work=$1 source=${2:-met-test}
unset METSWEEP_FEATURES

metsweep generate "$source" --official --out "$work/corpus"
metsweep generate "$source" --suite standard --limit 2 --out "$work/sample"

enter() {
    solver=$1
    shift
    METSWEEP_FEATURES="$work/features" metsweep run "$work/corpus" --solver "$solver" --out "$work/results"
    metsweep run "$work/sample" --solver "$solver" --workers 1 --out "$work/times"
    metsweep submit "$work/corpus" "$work/results/$solver" --timing "$work/times/$solver" \
        --rerun --out "$entries" "$@"
}

for solver in random greedy ga seam silhouette; do
    enter "$solver" --training none
done

cp "$work/results/results.json" "$work/results/answers.parquet" "$entries"
metsweep table "$entries" --conditions core --intervals
