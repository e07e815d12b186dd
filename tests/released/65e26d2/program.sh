#!/usr/bin/env bash
# Uses what is new in the command, whose path is the argument. Run it in a folder that holds a copy
# of images/.
set -Eeuo pipefail
trap 'echo "line $LINENO: $BASH_COMMAND" >&2' ERR
calotype=$1

prep() { "$calotype" prep "$@" --allow-skips --quiet 2>stderr || { cat stderr >&2 && false; }; }

# labels INDEX prints the rows' labels.
labels() { tr -d ' \n' <"$1" | grep -o '"label":[0-9]*' | cut -d: -f2 | xargs; }

prep images -o folder.npy --size 8x6
tar -cf pets.tar images
tar -czf pets.tar.gz images
for source in pets.tar pets.tar/images pets.tar.gz; do
  rm -f packed.*
  prep "$source" -o packed.npy --size 8x6
  cmp folder.npy packed.npy
  [[ $(labels packed.index.json) == "0 0 0 1 1 1" ]]
done

printf 'file;age;kind\nphoto.jpg;1;bee\ncolour;2;wasp\n' >labels.csv
prep images -o table.npy --size 8x6 --labels labels.csv --name-column file --label-column kind
[[ $(labels table.index.json) == "1 0" ]]

mkdir -p numbered/{0,1,2,3,4,5,6,7,8,9,10} shard
for k in {0..10}; do cp images/cat/gray.png "numbered/$k"; done
prep numbered -o numbered.npy --size 4 --class-order number
[[ $(labels numbered.index.json) == "0 1 10 2 3 4 5 6 7 8 9" ]]

for k in 0 1; do
  cp images/cat/colour.png "shard/$k.png"
  echo $((3 - k)) >"shard/$k.cls"
  tar -C shard -cf "train-00$k.tar" "$k.png" "$k.cls"
done
prep 'train-{000..001}.tar' -o shards.npy --size 4
[[ $(labels shards.index.json) == "3 2" ]]

prep images/dog/palette.png -o mask.npy --recipe folder.npy --color index
prep images -o wide.npy --size 8x6 --depth 16
grep -qa "'<u2'" wide.npy
echo passed
