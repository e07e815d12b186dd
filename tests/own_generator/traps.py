"""Generators that pass a look at noise of one size, and others that only seem wrong."""

import halide as hl

x, y, u = hl.vars("x y u")
GUARD = hl.TailStrategy.GuardWithIf


def promised(place, buffer, d=0):
    return hl.unsafe_promise_clamped(place, buffer.dim(d).min(), buffer.dim(d).max())


@hl.generator()
class histogram:
    way = hl.GeneratorParam("vectorized")
    source = hl.InputBuffer(hl.UInt(8), 2)
    bins = hl.OutputBuffer(hl.Int(32), 1)

    def generate(g):
        r = hl.RDom([(0, g.source.width()), (0, g.source.height())])
        g.bins[x] = 0
        g.bins[hl.i32(g.source[r.x, r.y])] += 1
        g.bins.bound(x, 0, 256)
        update = g.bins.update()
        if g.way == "vectorized":
            update.allow_race_conditions().vectorize(r.x, 16)
        elif g.way == "parallel":
            update.allow_race_conditions().parallel(r.y)
        elif g.way == "specialized":
            update.specialize(g.source.width() > 9000).allow_race_conditions().parallel(r.y)
        elif g.way == "atomic":
            update.atomic().parallel(r.y)


@hl.generator()
class copy:
    """Its schedule reads whole vectors, and a promise hides that from Halide."""

    way = hl.GeneratorParam("past")
    source = hl.InputBuffer(hl.UInt(8), 2)
    result = hl.OutputBuffer(hl.UInt(8), 2)

    def generate(g):
        row = hl.Func("row")
        row[x, y] = g.source[promised(x + (g.way == "algorithm"), g.source), y] + 1
        g.result[x, y] = row[x, y]
        tail = hl.TailStrategy.RoundUp if g.way == "past" else hl.TailStrategy.ShiftInwards
        row.compute_at(g.result, y).vectorize(x, 16, tail)


@hl.generator()
class scale:
    """Every fault gives the right values for noise at 64x32, with the default gain."""

    fault = hl.GeneratorParam("none")
    source = hl.InputBuffer(hl.UInt(16), 2)
    gain = hl.InputScalar(hl.Int(32))
    result = hl.OutputBuffer(hl.Int(32), 2)

    def generate(g):
        g.gain.set_estimate(1)
        source, out = g.source, g.result.output_buffer()
        left, top = source.dim(0).min(), source.dim(1).min()
        column = hl.clamp(x - 1, left, source.dim(0).max())
        if g.fault == "origin":
            column = promised(hl.max(x - 1, 0), source)
        value = source[column, y]
        if g.fault in ("dense", "declared"):
            value = source[promised(column + (y - top) * source.width(), source), top]
        if g.fault == "declared":
            source.dim(1).set_stride(source.width())
        gain = 1 if g.fault == "gain" else g.gain
        slip = {
            "one": out.height() == 1,
            "tails": (out.width() > 16) & (out.width() < 32),
            "tall": out.height() > 2 * out.width() + 99,
            "white": (value == 65535) & (source[x, y] == 65535),
        }.get(g.fault, False)
        g.result[x, y] = hl.i32(value) * gain + hl.select(slip, 1, 0)


@hl.generator()
class quantize:
    fault = hl.GeneratorParam("none")
    source = hl.InputBuffer(hl.Float(32), 1)
    result = hl.OutputBuffer(hl.Int(32), 1)

    def generate(g):
        value = g.source[x] * 64
        g.result[x] = hl.i32(value if g.fault == "negative" else hl.floor(value))
        if g.fault == "bright":
            g.result[x] = hl.i32(hl.i8(g.result[x]))


@hl.generator()
class tiled:
    tail = hl.GeneratorParam("guarded")
    source = hl.InputBuffer(hl.UInt(8), 2)
    result = hl.OutputBuffer(hl.UInt(8), 2)

    def generate(g):
        g.result[x, y] = g.source[x, y] // 2
        if g.using_autoscheduler():
            return
        g.result.output_buffer().set_host_alignment(32)
        g.result.vectorize(x, 64, GUARD if g.tail == "guarded" else hl.TailStrategy.RoundUp)
        g.result.split(y, y, u, 12, GUARD if g.tail == "guarded" else hl.TailStrategy.ShiftInwards)


@hl.generator()
class float_sum:
    way = hl.GeneratorParam("serial")
    source = hl.InputBuffer(hl.Float(32), 2)
    result = hl.OutputScalar(hl.Float(32))

    def generate(g):
        source, total = g.source, hl.Func("total")
        rows = source.height() - (g.way == "short")
        r = hl.RDom([(source.dim(0).min(), source.width()), (source.dim(1).min(), rows)])
        total[()] = hl.f32(0)
        total[()] += hl.min(source[r.x, r.y], hl.f32(0.1))
        g.result[()] = total[()]
        if g.way != "serial":
            total.update().rfactor(r.y, u).compute_root().update().parallel(u)


@hl.generator()
class limited:
    """Each has limits of its own, beyond which its schedules may differ."""

    limit = hl.GeneratorParam("")
    source = hl.InputBuffer(hl.Float(32), 2)
    result = hl.OutputBuffer(hl.UInt(8), 2)

    def generate(g):
        value = g.source[x, y]
        if g.limit == "size":
            g.add_requirement(g.source.width() >= 40, "too narrow")
        elif g.limit == "values":
            value = hl.require(value >= 0, value)
        elif g.limit == "overflow":
            # Inlined, the product is never made.
            product = hl.Func("product")
            product[x, y] = hl.i32(value * 4e6) * 64
            value = hl.f32(product[x, y] // 64 > 2**21)
        elif g.limit == "warp":
            value = hl.BoundaryConditions.repeat_edge(g.source)[hl.i32(value * 9), y]
        g.result[x, y] = hl.u8(value * 255)
        g.result.vectorize(x, 32, GUARD)


@hl.generator()
class fir:
    fault = hl.GeneratorParam("none")
    source = hl.InputBuffer(hl.Int(16), 1)
    taps = hl.InputBuffer(hl.Int(16), 1)
    mode = hl.InputScalar(hl.Int(16))
    result = hl.OutputBuffer(hl.Int(16), 1)

    def generate(g):
        g.mode.set_estimate(1)
        g.taps.set_estimates([(0, 8)])
        length = g.taps.width() // 2 * 2 if g.fault == "pairs" else g.taps.width()
        r, gain = hl.RDom([(0, length)]), hl.Func("gain")
        gain[x] = hl.memoize_tag(g.mode, 1) if g.fault == "stale" else g.mode
        edges = hl.BoundaryConditions.repeat_edge(g.source)
        slip = hl.i16((g.mode == 77) & (g.fault == "case"))
        g.result[x] = hl.sum(edges[x + r.x] * g.taps[r.x]) * gain[0] + slip
        scan = hl.RDom([(1, 9)])
        g.result[scan.x] += g.result[scan.x - 1]
        gain.compute_root().memoize()
        g.result.specialize(g.mode == 77)
        if g.fault == "scan":
            g.result.update().atomic(True).parallel(scan.x, 512)


@hl.generator()
class hindered:
    source = hl.InputBuffer(hl.UInt(8), 2)
    table = hl.InputBuffer(hl.UInt(8), 1)
    result = hl.OutputBuffer(hl.UInt(8), 2)

    def generate(g):
        edges, mapped, growing = hl.Func("edges"), hl.Func("mapped"), hl.Func("growing")
        edges[x, y] = hl.BoundaryConditions.repeat_edge(g.source)[x - 1, y]
        mapped[x, y] = g.table[hl.i32(edges[x, y])]
        growing[x, y] = mapped[x, y] + mapped[x, y + 1]
        g.result[x, y] = growing[x, y] + growing[x, 2 * y]
        g.result.vectorize(x, 16, GUARD)
        edges.compute_root().vectorize(x, 16)
        mapped.store_root().compute_at(growing, y).vectorize(x, 16)
        growing.store_root().compute_at(g.result, y).vectorize(x, 16)
