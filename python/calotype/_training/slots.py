"""Shared memory, through which a batch's arrays come from the workers without a further copy.

A slot is a file in memory that has no name, so it goes with the last process that uses it. The
first sample to be ready reserves a stack for each of its arrays. Samples of the same shapes fill
their rows of those stacks, and any other sample gets room of its own behind them.
"""

import fcntl
import io
import mmap
import os
import pickle
import struct
import sys
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from calotype import _core
from calotype._arrays import Array
from calotype._training.collating import Stacks, is_tensor

_HEADER = struct.Struct("qq")
"""A hash of the stacks' forms, and the end of what is reserved."""
_ALIGNMENT = 64
# Each takes two descriptors. The batches that a user keeps beyond these are copied.
_MOST_LENT = 32
_MOST_KEPT = 8
# A few numbers that a user collects must not hold on to a whole batch.
_LEAST_LENT_BYTES = 1 << 16

_pools: "weakref.WeakSet[Slots]" = weakref.WeakSet()
_lent: "weakref.WeakValueDictionary[int, Array]" = weakref.WeakValueDictionary()


class _Form(NamedTuple):
    kind: type
    dtype: Any
    shape: tuple[int, ...]
    nbytes: int


class Stored(NamedTuple):
    """A sample whose arrays are in a slot: in this row of stacks of so many rows."""

    pickled: bytes
    forms: tuple[_Form, ...]
    offset: int
    rows: int
    row: int


def _offsets(forms: Sequence[_Form], first: int, rows: int) -> list[int]:
    """Of each stack, and then of their end."""
    offsets = [first]
    for form in forms:
        offsets.append(offsets[-1] - (-rows * form.nbytes // _ALIGNMENT) * _ALIGNMENT)
    return offsets


def _typed(memory: Array, form: _Form, shape: tuple[int, ...]) -> Any:
    if form.kind is np.ndarray:
        return memory.view(form.dtype).reshape(shape)
    return sys.modules["torch"].from_numpy(memory).view(form.dtype).view(shape)


def _write(array: Any, form: _Form, memory: Array) -> None:
    # A new worker has no page mapped yet. A read maps sixteen at once, and a write only one.
    memory[:: 16 * mmap.PAGESIZE].tobytes()
    is_bytes = len(form.shape) == 3 and form.shape[0] == 3 and str(form.dtype).endswith("uint8")
    if is_bytes and (pixels := np.asarray(array).transpose(1, 2, 0)).flags.c_contiguous:
        # As from PILToTensor, whose planes NumPy and torch would gather byte by byte.
        _core.Plan(*pixels.shape).write(pixels, memory.reshape(form.shape), None, True)
    else:
        _typed(memory, form, form.shape)[...] = array


class _Packer(pickle.Pickler):
    """Leaves the arrays out."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.arrays: list[Any] = []
        self.forms: list[_Form] = []

    def persistent_id(self, value: Any) -> Any:
        kind, members = type(value), None
        if kind is np.ndarray:
            is_plain = value.dtype.kind in "biufc"
        elif is_plain := is_tensor(value):
            torch = sys.modules["torch"]
            if kind.__module__.startswith("torchvision.tv_tensors"):
                members, value = vars(value), value.as_subclass(torch.Tensor)
            is_plain = type(value) is torch.Tensor and value.is_cpu and not value.requires_grad
            is_plain &= value.layout is torch.strided and not value.is_quantized
        if not is_plain or 0 in value.shape:
            return None
        self.arrays.append(value)
        self.forms.append(_Form(kind, value.dtype, tuple(value.shape), value.nbytes))
        return len(self.arrays) - 1, members


class Writer:
    """A worker's side of the slots."""

    def __init__(self) -> None:
        self._memories: dict[int, Array] = {}
        """By inode. A new mapping would have to fault each page in again."""
        self._forms: tuple[_Form, ...] = ()

    def store(self, sample: Any, slot: int, row: int, rows: int) -> Stored | None:
        """`slot` is a descriptor. None if the sample does not pickle."""
        try:
            (packer := _Packer(file := io.BytesIO())).dump(sample)
        except Exception:
            return None
        # Equal forms are then pickled once for a whole task.
        forms = self._forms = self._forms if self._forms == (new := tuple(packer.forms)) else new
        first, is_stacked = self._reserve(slot, forms, rows)
        rows, row = (rows, row) if is_stacked else (1, 0)
        *offsets, end = _offsets(forms, first, rows)
        memory = self._mapped(slot, end)
        for array, form, offset in zip(packer.arrays, forms, offsets, strict=True):
            start = offset + row * form.nbytes
            _write(array, form, memory[start : start + form.nbytes])
        return Stored(file.getvalue(), forms, first, rows, row)

    @staticmethod
    def _reserve(slot: int, forms: tuple[_Form, ...], rows: int) -> tuple[int, bool]:
        # The system frees this lock if its worker dies.
        fcntl.lockf(slot, fcntl.LOCK_EX)
        try:
            stacked, end = _HEADER.unpack(os.pread(slot, _HEADER.size, 0))
            if end and stacked == hash(forms):
                return _ALIGNMENT, True
            first = end or _ALIGNMENT
            new_end = _offsets(forms, first, 1 if end else rows)[-1]
            if os.fstat(slot).st_size < new_end:
                os.ftruncate(slot, 2 * new_end)
            os.pwrite(slot, _HEADER.pack(stacked if end else hash(forms), new_end), 0)
            return first, not end
        finally:
            fcntl.lockf(slot, fcntl.LOCK_UN)

    def _mapped(self, slot: int, end: int) -> Array:
        inode = os.fstat(slot).st_ino
        memory = self._memories.pop(inode, None)
        if memory is None or len(memory) < end:
            memory = np.frombuffer(mmap.mmap(slot, 0), np.uint8)
        self._memories[inode] = memory
        if len(self._memories) > _MOST_LENT + _MOST_KEPT:
            del self._memories[next(iter(self._memories))]
        return memory


class Slot:
    def __init__(self) -> None:
        self.descriptor = _core.new_memory_file()
        weakref.finalize(self, os.close, self.descriptor).atexit = False
        self._map: mmap.mmap | None = None
        self._lent: weakref.ref[Array] | None = None
        self.is_being_filled = False
        self.is_inherited = False

    @property
    def is_lent(self) -> bool:
        return self._lent is not None and self._lent() is not None

    def lend(self) -> Array:
        """Every view of the result keeps the slot from being used again."""
        if self._map is None or len(self._map) < os.fstat(self.descriptor).st_size:
            self._map = mmap.mmap(self.descriptor, 0)
        memory = np.frombuffer(self._map, np.uint8)
        self._lent, self.is_being_filled = weakref.ref(memory), False
        _lent[id(memory)] = memory
        return memory


class Slots:
    """A loader's slots, which it keeps from one pass to the next."""

    def __init__(self) -> None:
        self._all: list[Slot] = []
        _pools.add(self)

    def take(self) -> Slot:
        self._all = [each for each in self._all if not each.is_inherited]
        free = (each for each in self._all if not (each.is_lent or each.is_being_filled))
        if (slot := next(free, None)) is None:
            self._all.append(slot := Slot())
        slot.is_being_filled = True
        os.pwrite(slot.descriptor, bytes(_HEADER.size), 0)
        return slot

    def trim(self) -> None:
        del self._all[_MOST_KEPT:]


def unpack(slot: Slot, stored: Sequence[Stored]) -> tuple[list[Any], Stacks]:
    """The samples, whose arrays are views of the slot."""
    copies_all = len(_lent) >= _MOST_LENT
    memory, stacks = slot.lend(), Stacks()
    rows_at: dict[int, list[Sequence[Any]]] = {}
    samples = []
    for each in stored:
        if each.offset not in rows_at:
            rows_at[each.offset] = _rows_in(memory, each, copies_all, stacks)
        samples.append(_Unpacker(each, rows_at[each.offset]).load())
    return samples, stacks


def _rows_in(
    memory: Array, stored: Stored, copies_all: bool, stacks: Stacks
) -> list[Sequence[Any]]:
    count, columns = stored.rows, list[Sequence[Any]]()
    for form, offset in zip(
        stored.forms, _offsets(stored.forms, stored.offset, count), strict=False
    ):
        part = memory[offset : offset + count * form.nbytes]
        part = part.copy() if copies_all or len(part) < _LEAST_LENT_BYTES else part
        whole = _typed(part, form, (count, *form.shape))
        if form.kind is np.ndarray:
            rows = [whole[k, ...] for k in range(count)]
        else:
            rows = list(whole.unbind())
            if form.kind is not type(whole):
                rows = [row.as_subclass(form.kind) for row in rows]
        stacks.add(rows, whole)
        columns.append(rows)
    return columns


class _Unpacker(pickle.Unpickler):
    def __init__(self, stored: Stored, columns: list[Sequence[Any]]) -> None:
        super().__init__(io.BytesIO(stored.pickled))
        self._columns, self._row = columns, stored.row

    def persistent_load(self, place: Any) -> Any:
        column, members = place
        array = self._columns[column][self._row]
        if members:
            vars(array).update(members)
        return array


def _leave_lent_slots() -> None:
    """The child may go on reading such a batch."""
    for pool in list(_pools):
        for slot in pool._all:
            slot.is_inherited |= slot.is_lent


def _leave_all_slots() -> None:
    for pool in list(_pools):
        pool._all = []


os.register_at_fork(before=_leave_lent_slots, after_in_child=_leave_all_slots)
