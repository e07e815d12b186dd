#!/usr/bin/env bash
# Uses the command, whose path is the argument. Run it in a folder that holds a copy of images/.
set -Eeuo pipefail
trap 'echo "line $LINENO, from line ${BASH_LINENO[0]}: $BASH_COMMAND" >&2' ERR
calotype=$1
export XDG_CACHE_HOME=$PWD/cache

# exits STATUS ARGUMENT... leaves the command's output in the files stdout and stderr.
exits() {
  local status=0
  "$calotype" "${@:2}" >stdout 2>stderr || status=$?
  [[ $status == "$1" ]] || { echo "status $status of: ${*:2}" | cat - stderr >&2 && false; }
}

# has FILE NAME=VALUE... looks for members of JSON.
has() {
  local text member
  text=$(tr -d ' \n' <"$1")
  for member in "${@:2}"; do
    [[ $text == *"\"${member%%=*}\":${member#*=}"[],}]* ]] ||
      { echo "no $member in $text" >&2 && false; }
  done
}

# ends FILE BYTE... checks a file's last bytes.
ends() { [[ $(tail -c $(($# - 1)) "$1" | od -An -v -tu1 | xargs) == "${*:2}" ]]; }

bytes() { printf '%b' "$(printf '\\x%02x' "$@")"; }

# npy FILE SHAPE BYTE... writes an array of uint8.
npy() {
  printf '\x93NUMPY\x01\x00\x76\x00%-117s\n' \
    "{'descr': '|u1', 'fortran_order': False, 'shape': ($2), }" >"$1"
  bytes "${@:3}" >>"$1"
}

# wav FILE SAMPLE SAMPLE writes 8-bit mono at 8000 Hz.
wav() {
  printf 'RIFF\x26\0\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x40\x1f\0\0\x01\0\x08\0' >"$1"
  { printf 'data\x02\0\0\0' && bytes "$2" "$3"; } >>"$1"
}

exits 0 --version
grep -q '[0-9]\.[0-9]' stdout
exits 0 --help
for name in prep gather square average compare tune info list; do
  exits 0 "$name" --help
  exits 2 "$name" --no-such-flag
done

exits 0 list
grep -q square stdout
exits 0 list --json
has stdout device='"cpu"' kernel='"gather"' schedule='"scalar"' isa='"baseline"' available=true

npy a.npy 2,3 1 2 3 4 16 255
npy b.npy 2,3 2 2 9 0 17 255
npy i.npy 2, 1 0
npy j.npy 2, 2 1
exits 0 gather a.npy i.npy -o out.npy --quiet
ends out.npy 4 16 255 1 2 3
[[ ! -s stdout ]]
exits 0 gather a.npy i.npy j.npy --output out.npy --threads 1 --schedule simd --verbose --json
has stdout output='"out.npy"' dtype='"uint8"' shape='[2]'
exits 1 gather a.npy j.npy -o out.npy
ends out.npy 255 2
for schedule in auto scalar simd simd.baseline parallel; do
  exits 0 square a.npy -o "$schedule.npy" --schedule "$schedule" --threads 2 --verbose --json
  ends "$schedule.npy" 1 4 9 16 0 1
done
exits 1 square a.npy -o out.npy --schedule cuda --gpu 99
exits 0 average a.npy b.npy -o out.npy --threads 1 --schedule scalar --verbose --quiet
ends out.npy 1 2 6 2 16 255
exits 0 square b.npy --in-place --quiet
ends b.npy 4 4 81 0 33 1
wav a.wav 10 200
wav b.wav 20 250
exits 0 average a.wav b.wav -o out.wav --json
has stdout sample_rate=8000
ends out.wav 15 225
bytes 1 255 >a.csv
bytes 4 253 >b.csv
exits 0 average a.csv b.csv -o out.bin --raw
ends out.bin 2 254

# colour.png is 40x30, with (x * x + 7 * y + 85 * channel + x * y) % 256.
colour=images/cat/colour.png
exits 0 prep $colour -o rgb.npy --size 2x1 --filter nearest --color rgb
ends rgb.npy 0 85 170 144 229 58
exits 0 prep $colour -o bgr.npy --recipe rgb.npy --color bgr --layout chw --decoder library
ends bgr.npy 170 58 85 229 0 144
exits 0 prep $colour -o pad.npy --size 4x5 --fit pad --pad-value 9 --schedule scalar --verbose
ends pad.npy 9 9 9 9
# (85 * 2 - 10) / 80 and (170 * 2 - 20) / 40 are 2 and 8.
exits 0 prep $colour -o f16.npy --recipe rgb.npy --size 1 --dtype f16 --scale 4/2 \
  --mean 0,10,20 --std 1,80,40
ends f16.npy 0 0 0 64 0 72

exits 3 prep images --output all.npy --size 8 --threads 2 --json
has stdout rows=6 decoded=6 reused=0 skipped=1 ignored=1 rotated=1 sixteen_bit=0 cmyk=0 \
  misnamed=0 up_to_date=false dry_run=false shape='[6,8,8]' dtype='"uint8"' bytes=512 \
  classes='["cat","dog"]'
exits 0 prep images -o all.npy --size 8 --allow-skips --json
has stdout up_to_date=true
exits 1 prep images -o no.npy --strict
exits 0 prep images -o no.npy --dry-run --json
has stdout rows=7 dry_run=true
exits 2 prep images -o no.npy --filter no-such-filter
[[ ! -e no.npy ]]
exits 3 prep images/cat -o few.npy --size 8 --max-pixels 1190 --json
has stdout rows=2 skipped=1
exits 0 prep images/dog -o other.npy --size 8 --fit crop --crop-pct 0.5 --luma pillow --no-exif \
  --filter area --fast-decode --allow-skips --quiet
[[ ! -s stdout ]]
has other.index.json fit='"crop"' crop_pct=0.5 luma='"pillow"' exif=false fast_decode=true
for preset in torchvision blob yolo; do
  exits 0 prep $colour -o "$preset.npy" --preset $preset --size 8 --json
  has stdout shape='[1,3,8,8]' dtype='"float32"'
done
echo $colour >list.txt
exits 0 prep --list list.txt -o listed.npy --recipe rgb.npy
cmp listed.npy rgb.npy
exits 0 prep images/cat -o part.npy --size 8 --shard 1/3 --json
has stdout rows=1
exits 0 prep images/cat -o pngs --size 8 --format png
exits 0 prep images/cat -o jpegs --size 8x6 --color rgb --format jpeg --quality 60

exits 0 info pngs/colour.png jpegs/colour.jpg --json
has stdout kind='"image"' format='"PNG"' format='"JPEG"' width=8 height=6 bit_depth=8 \
  progressive=false orientation=1
exits 0 info images/cat a.npy all.npy --json --threads 1
has stdout kind='"folder"' images=3 kind='"array"' shape='[2,3]' order='"C"' kind='"dataset"' \
  class_counts='[3,3]' index_was_edited=false
exits 0 info all.npy --sheet sheet.png
[[ $(head -c 4 sheet.png | tail -c 3) == PNG ]]
exits 1 info missing.png

quick=(--seconds 0.01 --threads 1)
exits 0 compare square average --size 64,2^7 --dtype u8,f32 --schedule scalar,auto "${quick[@]}" \
  --cache hot --csv out.csv --json out.json --plot out.svg --html out.html --verbose
has out.json kernel='"average"' size=128 dtype='"f32"' verified=true cache='"hot"'
[[ $(wc -l <out.csv) == 17 ]]
grep -q '<svg' out.svg
grep -q '<table' out.html
exits 0 compare square --size 64 --schedule scalar --baseline out.json --csv - "${quick[@]}"
grep -q baseline_seconds stdout
exits 0 compare gather --sweep 8:16:x2 --source 9x7 --schedule simd --json - "${quick[@]}"
has stdout size=8 size=16 pairs=16
exits 0 compare resize --size 4x3 --source 9x7 --filter area --schedule simd --cache cold \
  --json - "${quick[@]}"
has stdout source_width=9 width=4 filter='"area"' cache='"cold"'
exits 0 compare --images images/cat --size 4 --filter linear --schedule simd --json out.json \
  --quiet "${quick[@]}"
has out.json found=3 used=3
exits 1 compare square --size 64 --schedule cuda --gpu 99

exits 1 tune --gpu 99
exits 0 tune --quiet --verbose "${quick[@]}"
exits 0 compare square --size 64 --schedule auto --json - "${quick[@]}"
has stdout tuned=true

echo passed
