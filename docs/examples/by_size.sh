#!/bin/sh
# A solver as a command: by_size.sh FOLDER PREDICTIONS
# Plain fragments, such as sky, make small files. This puts them at the top.
set -eu
folder=$1
{
    echo puzzle_id,fragment,row,col,turns
    tail -n +2 "$folder/puzzles.csv" | while IFS=, read -r id rows cols pitch rotated; do
        ls -Sr "$folder/$id" | awk -v id="$id" -v cols="$cols" -v OFS=, \
            '{ print id, $1 + 0, int((NR - 1) / cols), (NR - 1) % cols, 0 }'
    done
} >"$2"
