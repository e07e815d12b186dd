"""The generators that the tests hand to the command."""

import halide as hl

x, y, c = hl.vars("x y c")


@hl.generator()
class faulty:
    fault = hl.GeneratorParam("none")
    source = hl.InputBuffer(hl.UInt(8), 2)
    result = hl.OutputBuffer(hl.UInt(8), 2)

    def generate(g):
        value = g.source[x, y] + 1
        width = g.result.output_buffer().width()
        if g.fault == "pixel":
            value += hl.select((x == 7) & (y == 3), hl.u8(1), hl.u8(0))
        elif g.fault == "tail":
            value = hl.select(x < width // 16 * 16, value, hl.undef(hl.UInt(8)))
        elif g.fault == "require":
            value = hl.require(x < 9, value, 12345)
        elif g.fault in ("abort", "pause"):
            stage = hl.Func("stage")
            stage.define_extern(g.fault, [], hl.UInt(8), 2)
            value = stage.compute_root()[x, y]
        elif g.fault == "crash":
            value = g.source[hl.unsafe_promise_clamped(x - (x % 8) * 250_000_000, 0, 0), y]
        elif g.fault == "build":
            raise ValueError("<no> such schedule")
        while g.fault == "endless":
            pass
        g.result[x, y] = value
        if g.fault == "sevens":
            g.add_requirement(width % 7 == 0, "not sevens")
        if g.fault in ("tiles", "huge"):
            g.result.vectorize(x, 16, hl.TailStrategy.RoundUp)
            g.result.split(y, y, c, 8 if g.fault == "tiles" else 4096)


@hl.generator()
class blur:
    """It reads beyond its output, on both sides."""

    rows = hl.GeneratorParam(0)
    source = hl.InputBuffer(hl.UInt(16), 2)
    result = hl.OutputBuffer(hl.UInt(16), 2)

    def generate(g):
        across = hl.Func("across")
        across[x, y] = g.source[x - 1, y] + g.source[x, y] + g.source[x + 1, y]
        g.result[x, y] = (across[x, y - 1] + across[x, y] + across[x, y + 1]) // 9
        if g.target().has_gpu_feature():
            g.result.gpu_tile(x, y, *hl.vars("xi yi"), 8, 8, hl.TailStrategy.GuardWithIf)
        elif g.rows:
            g.result.split(y, y, c, g.rows, hl.TailStrategy.GuardWithIf)
            g.result.vectorize(x, 16, hl.TailStrategy.GuardWithIf)
            across.compute_at(g.result, y).vectorize(x, 16)


@hl.generator()
class tint:
    layout = hl.GeneratorParam("planar")
    image = hl.InputBuffer(hl.Float(32), 3)
    gains = hl.InputBuffer(hl.Float(32), 1)
    offset = hl.InputScalar(hl.Float(32))
    result = hl.OutputBuffer(hl.Float(32), 3)

    def generate(g):
        g.result[x, y, c] = g.image[x, y, c] * g.gains[c] + g.offset
        if g.layout == "interleaved":
            for buffer in (g.image, g.result.output_buffer()):
                buffer.dim(0).set_stride(3)
                buffer.dim(2).set_stride(1).set_bounds(0, 3)


@hl.generator()
class invert:
    least_height = hl.GeneratorParam(1)
    crashes = hl.GeneratorParam(0)
    image = hl.InputBuffer(hl.UInt(8), 3)
    result = hl.OutputBuffer(hl.UInt(8), 3)

    def generate(g):
        column = hl.unsafe_promise_clamped(x - (x % 8) * 250_000_000, 0, 0) if g.crashes else x
        g.result[x, y, c] = 255 - g.image[column, y, c]
        g.result.vectorize(x, 32, hl.TailStrategy.RoundUp)
        g.add_requirement(g.image.height() >= g.least_height, "too low")


@hl.generator()
class rounding:
    """Without strict_float, Halide cancels the large number that the two forms share."""

    form = hl.GeneratorParam("plain")
    source = hl.InputBuffer(hl.Float(32), 1)
    result = hl.OutputBuffer(hl.Int(32), 1)

    def generate(g):
        large = hl.f32(1 << 20)
        total = hl.Func("total")
        total[x] = g.source[x] + large
        g.result[x] = hl.i32((total[x] - large) * 1000 + (g.form == "off"))
        if g.form == "stored":
            total.compute_root()


@hl.generator()
class convolve:
    image = hl.InputBuffer(hl.Float(32), 2)
    weights = hl.InputBuffer(hl.Float(32), 2)
    result = hl.OutputBuffer(hl.Float(32), 2)

    def generate(g):
        r = hl.RDom([(0, g.weights.width()), (0, g.weights.height())])
        g.result[x, y] = hl.sum(g.image[x + r.x, y + r.y] * g.weights[r.x, r.y])


@hl.generator()
class several:
    """A tuple, a histogram and a sum, from a producer on a thread of its own."""

    image = hl.InputBuffer(hl.UInt(8), 2)
    gain = hl.InputScalar(hl.Int(8))
    pair = hl.OutputBuffer([hl.Int(32), hl.Float(32)], 2)
    bins = hl.OutputBuffer(hl.Int(32), 1)

    def generate(g):
        scaled, r = hl.Func("scaled"), hl.RDom([(0, g.image.width()), (0, g.image.height())])
        scaled[x, y] = hl.require(g.gain != 13, hl.i32(g.image[x, y]) * g.gain, g.gain)
        g.pair[x, y] = (scaled[x, y], hl.f32(g.image[x, y]) / 2)
        g.bins[x] = 0
        g.bins[hl.i32(g.image[r.x, r.y])] += 1
        g.bins.bound(x, 0, 256)
        scaled.store_root().compute_at(g.pair, y).fold_storage(y, 2).async_()


@hl.generator()
class shift:
    """It tells left from right."""

    layout = hl.GeneratorParam("planar")
    image = hl.InputBuffer(hl.UInt(8), 3)
    by = hl.InputScalar(hl.Int(32))
    result = hl.OutputBuffer(hl.UInt(8), 3)

    def generate(g):
        g.result[x, y, c] = g.image[x - hl.clamp(g.by, 0, 4), y, c]
        if g.layout == "interleaved":
            for buffer in (g.image, g.result.output_buffer()):
                buffer.dim(0).set_stride(3)
                buffer.dim(2).set_stride(1).set_bounds(0, 3)
        g.result.parallel(y)


@hl.generator()
class total:
    step = hl.GeneratorParam(1)
    source = hl.InputBuffer(hl.UInt(8), 2)
    result = hl.OutputScalar(hl.UInt(32))

    def generate(g):
        r = hl.RDom([(0, g.source.width() // g.step * g.step), (0, g.source.height())])
        g.result[()] = hl.sum(hl.u32(g.source[r.x, r.y]))


@hl.generator()
class ramp:
    """It computes with its picture's width."""

    lanes = hl.GeneratorParam(16)
    step = hl.GeneratorParam(1)
    image = hl.InputBuffer(hl.UInt(8), 2)
    result = hl.OutputBuffer(hl.UInt(8), 2)

    def generate(g):
        share = x * hl.i32(g.image[x, y]) // (g.image.width() - 1)
        g.result[x, y] = hl.u8(share) if g.step == 1 else g.image[g.step * x, y]
        g.result.vectorize(x, g.lanes, hl.TailStrategy.RoundUp)
