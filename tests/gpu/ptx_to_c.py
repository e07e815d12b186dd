"""Translates the PTX that Calotype's kernels use into C: ptx_to_c.py IN.ptx OUT.c.

Each entry becomes a function that runs one thread; see ptx_emulator.h. An instruction that is not
known here stops the translation, and those of the C library's rare paths stop the thread.
"""

import re
import sys
from pathlib import Path

PRELUDE = """
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include "ptx_thread.h"
typedef uint64_t U;
typedef int64_t S;
static float as_f32(U bits) { float real; memcpy(&real, &bits, 4); return real; }
static double as_f64(U bits) { double real; memcpy(&real, &bits, 8); return real; }
static U of_f64(double real) { U bits; memcpy(&bits, &real, 8); return bits; }
/* NVIDIA's float arithmetic has one NaN. */
static U of_f32(float real) {
  U bits = 0;
  memcpy(&bits, &real, 4);
  return isnan(real) ? 0x7fffffff : bits;
}
static U saturate(long double real, long double low, long double high) {
  real = isnan(real) ? 0 : fminl(fmaxl(real, low), high);
  return real < 0 ? (U)(S)real : (U)real;
}
static U permute(U low, U high, U selector) {
  U result = 0;
  for (int k = 0; k < 4; ++k, selector >>= 4) {
    const U byte = (low | high << 32) >> 8 * (selector & 7) & 255;
    result |= (selector & 8 ? (byte >> 7) * 255 : byte) << 8 * k;
  }
  return result;
}
"""

INTEGER = {
    "add": "(U){0} + {1}",
    "sub": "(U){0} - {1}",
    "mul": "(U){0} * {1}",
    "mad": "(U){0} * {1} + {2}",
    "neg": "-(U){0}",
    "div": "{1} ? {0} / {1} : -1",
    "rem": "{1} ? {0} % {1} : -1",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "not": "~{0}",
    "min": "{0} < {1} ? {0} : {1}",
    "max": "{0} > {1} ? {0} : {1}",
    "abs": "{0} < 0 ? -(U){0} : {0}",
    "prmt": "permute({0}, {1}, {2})",
    "shl": "{1} < {bits} ? (U){0} << {1} : 0",
    "shr": "{1} < {bits} ? {0} >> {1} : {0} >> ({bits} - 1) >> 1",
    "bfe": "({wide})((U){0} << (64 - {1} - {2})) >> (64 - {2})",
}
REAL = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "neg": "-{0}",
    "div": "{0} / {1}",
    "rcp": "1 / {0}",
    "abs": "fabs{f}({0})",
    "fma": "fma{f}({0}, {1}, {2})",
    "max": "fmax{f}({0}, {1})",
    "sqrt": "sqrt{f}({0})",
}
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
# Only for the sine of a huge angle.
RARE = re.compile(r"call|st\.param|clz|shf|\w+c\.|.*\.cc\.")


def raw(operand):
    """Every register is held in 64 bits, whose upper ones may be anything."""
    if special := re.fullmatch(r"%(tid|ctaid)\.([xy])", operand):
        return f"thread->{special[1]}_{special[2]}"
    if operand.startswith(("0f", "0d")):
        return f"0x{operand[2:]}ULL"
    return operand[1:] if operand.startswith("%") else f"(U)({operand.removesuffix('U')})"


def c_type(kind):
    return f"{'' if kind[0] == 's' else 'u'}int{kind[1:]}_t"


def typed(operand, kind):
    if kind == "pred":
        return f"({raw(operand)} & 1)"
    if kind[0] == "f":
        return f"as_{kind}({raw(operand)})"
    return f"({'S' if kind[0] == 's' else 'U'})({c_type(kind)}){raw(operand)}"


def members(operand):
    return [each.strip() for each in operand.strip("{}").split(",")]


def access(parts, operands, parameters):
    loads = parts[0] == "ld"
    registers, place = operands if loads else reversed(operands)
    registers, place = members(registers), place.strip("[]")
    base, _, offset = place.partition("+")
    address = f"{raw(base)} + ({offset or 0})"
    if "param" in parts:
        if place not in parameters:
            return "abort();"
        pointer = f"thread->parameters[{parameters.index(place)}]"
    elif parts[1] in ("global", "shared"):
        size = int(parts[-1][1:]) // 8 * len(registers)
        pointer = f"thread->{parts[1]}(thread, {address}, {size})"
    else:
        pointer = f"(void*)({address})"
    pattern = "{0} = at[{1}];" if loads else "at[{1}] = {0};"
    moves = (pattern.format(raw(register), k) for k, register in enumerate(registers))
    return f"{c_type(parts[-1])}* at = {pointer}; {' '.join(moves)}"


def move(kind, target, source):
    half = 0 if kind == "pred" else int(kind[1:]) // 2
    if target.startswith("{"):
        return " ".join(
            f"{raw(register)} = {raw(source)} >> {k * half};"
            for k, register in enumerate(members(target))
            if register != "tmp"
        )
    if source.startswith("{"):
        low, high = (typed(register, f"u{half}") for register in members(source))
        return f"{raw(target)} = {low} | {high} << {half};"
    return f"{raw(target)} = {'(U)depot' if 'depot' in source else raw(source)};"


def convert(parts, value):
    to, kind = parts[-2:]
    if kind[0] == "f" and ("rni" in parts or "rzi" in parts):
        value = f"{'rint' if 'rni' in parts else 'trunc'}({value})"
    if to[0] == "f":
        return f"of_{to}({value})"
    if kind[0] != "f":
        return value
    low = -(2 ** (int(to[1:]) - 1)) if to[0] == "s" else 0
    return f"saturate({value}, {low}.0L, {low + 2 ** int(to[1:]) - 1}.0L)"


def compute(parts, operands):
    name, kind = parts[0], parts[-1]
    if name == "selp":
        return f"{typed(operands[2], 'pred')} ? {raw(operands[0])} : {raw(operands[1])}"
    values = [typed(operand, kind) for operand in operands]
    if name == "cvt":
        return convert(parts, values[0])
    if name == "setp":
        unordered = f"isnan({values[0]}) || isnan({values[1]})"
        if parts[1] == "num":
            return f"!({unordered})"
        test = f" {COMPARISONS[parts[1][:2]]} ".join(values)
        return f"{test} || {unordered}" if parts[1].endswith("u") else test
    if kind[0] == "f":
        return f"of_{kind}({REAL[name].format(*values, f='f' if kind == 'f32' else '')})"
    if "hi" in parts:
        return f"(__int128){values[0]} * {values[1]} >> {kind[1:]}"
    if name in ("shl", "shr"):
        values[1] = typed(operands[1], "u32")
    elif name == "mad":
        values[2] = raw(operands[2])
    return INTEGER[name].format(*values, bits=kind[1:], wide="S" if kind[0] == "s" else "U")


def statement(opcode, operands, parameters):
    parts = opcode.split(".")
    if RARE.match(opcode):
        return "abort();"
    match parts[0]:
        case "ret":
            return "return 0;"
        case "bra":
            return f"goto {operands[0][1:]};"
        case "bar":
            return "if (barriers++ == thread->barriers_open) return 1;"
        case "ld" | "st":
            return access(parts, operands, parameters)
        case "mov" | "cvta":
            return move(parts[-1], *operands)
    return f"{raw(operands[0])} = {compute(parts, operands[1:])};"


def function(name, signature, body):
    parameters = re.findall(r"\w+_param_\d+", signature)
    registers = sorted(set(re.findall(r"%((?:rd|rs|r|p)\d+|SPL?)", body)))
    yield f"int {name}(struct PtxThread* thread) {{ int barriers = 0; U depot[16];"
    yield from (f"U {register} = 0xdeadbeefdeadbeef;" for register in registers)
    for piece in re.split(r";|(?<=:)\s*\n", body):
        line = piece.lstrip("{} \t\n").strip()
        if line.endswith(":"):
            yield f"{line[1:]};"
        elif line and not line.startswith("."):
            guard = re.match(r"(?:@(!?)%(\w+)\s+)?(\S+)(.*)", line, re.DOTALL)
            operands = [each.strip() for each in re.findall(r"\s*(\{.*?\}|[^,]+)", guard[4])]
            condition = f"if ({guard[1]}({guard[2]} & 1)) " if guard[2] else ""
            yield f"{condition}{{ {statement(guard[3], operands, parameters)} }}"
    yield "return 0; }"


def translate(ptx):
    ptx = re.sub(r"//.*", "", ptx)
    yield PRELUDE
    for name, values in re.findall(r"\.const \.align \d+ \.b8 (\w+)\[\d+\] = (\{.*?\});", ptx):
        yield f"static _Alignas(8) unsigned char {name}[] = {values};"
    entry = r"\.entry (\w+)\((.*?)\)\s*\{(.*?)\n\}\s*(?=\.visible|\.func|$)"
    for match in re.findall(entry, ptx, re.DOTALL):
        yield from function(*match)


if __name__ == "__main__":
    Path(sys.argv[2]).write_text("\n".join(translate(Path(sys.argv[1]).read_text())))
