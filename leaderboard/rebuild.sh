#!/bin/sh
# Make the official entries of a suite from the images: rebuild.sh WORK [SOURCE] [standard|hard|breaks]
# It resumes in the folder WORK, which takes 15 GB. Keep the machine idle, since solvers are timed.
set -eu
entries="$(dirname "$0")/entries" work=$1 source=${2:-met-test} suite=${3:-standard}
timed=1 # pictures; foreign fragments need a second
[ "$suite" = standard ] || entries="$entries/$suite" work="$work/$suite" timed=2
data="The train split of met-train"
unset METSWEEP_FEATURES

untrained="random greedy ga seam silhouette"
case $suite in
standard)
    learned="jigsync content-only seamfit diffassemble fcvit puzzleflow jpdvt jigsawgan
        greedy+anchor ga+anchor puzzleflow+anchor jpdvt+anchor"
    ;;
hard) learned="jigsync content-only seamfit" ;;
breaks) untrained="random contour silhouette" learned=crackfit ;;
*)
    echo "The suite $suite has no leaderboard: choose standard, hard or breaks." >&2
    exit 2
    ;;
esac

metsweep generate "$source" --official --suite "$suite" --out "$work/corpus"
metsweep generate "$source" --suite "$suite" --limit $timed --out "$work/sample"

enter() {
    solver=$1
    shift
    metsweep run "$work/sample" --solver "$solver" --workers 1 --out "$work/times"
    METSWEEP_FEATURES="$work/features" metsweep run "$work/corpus" --solver "$solver" \
        --out "$work/results"
    metsweep submit "$work/corpus" "$work/results/$solver" --timing "$work/times/$solver" \
        --rerun --out "$entries" "$@"
}

[ "$suite" != standard ] || enter puzlm --training official --training-data "$data"
for solver in $untrained; do
    enter "$solver" --training none
done
for solver in $learned; do
    enter "$solver" --training official --training-data "$data, and frozen DINOv2-small"
done

cp "$work/results/results.json" "$work/results/answers.parquet" "$entries"
metsweep table "$entries" --intervals
