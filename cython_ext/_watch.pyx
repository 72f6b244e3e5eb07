# cython: language_level=3, boundscheck=False, wraparound=False
"""Tells which items of a long list are still the very objects that they were, all the way down.

Each item is recorded flat, in the order of a walk through it. A check follows the same walk comparing addresses, so it
reads the dicts and lists but never the strings. The record keeps its objects alive, so no address can be reused.
"""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.object cimport PyObject

cdef extern from *:
    """
    #if defined(__GNUC__)
    #define prefetch(address) __builtin_prefetch(address)
    #else
    #define prefetch(address) ((void) 0)
    #endif
    """
    void prefetch(void*)

cdef extern from "Python.h":
    bint dict_next "PyDict_Next"(PyObject*, Py_ssize_t*, PyObject**, PyObject**)
    Py_ssize_t dict_size "PyDict_Size"(PyObject*)
    Py_ssize_t list_size "PyList_Size"(PyObject*)
    PyObject* list_item "PyList_GetItem"(PyObject*, Py_ssize_t)

cdef enum:
    LOOK_AHEAD = 64
    MAX_DEPTH = 256

cdef enum Kind:
    IMMUTABLE, DICT, LIST, MODEL, UNKNOWN

cdef struct Entry:
    PyObject* address
    int size
    Kind kind


@cython.final
cdef class Watch:
    cdef Entry* entries
    cdef Py_ssize_t capacity
    cdef list alive
    cdef list starts

    def __cinit__(self):
        self.alive, self.starts = [], []

    def __dealloc__(self):
        PyMem_Free(self.entries)

    def record(self, Py_ssize_t at, item):
        """Replace the record at this index, or add the next."""
        cdef Py_ssize_t start = len(self.alive)
        if not self.add(item, 0):
            # A model's unsent fields can nest without end, or lead back to it. Such an item is always reported.
            self.entries[start].kind = UNKNOWN
            del self.alive[start + 1 :]
        self.starts[at : at + 1] = [start]

    def truncate(self, Py_ssize_t length):
        if length < len(self.starts):
            first, last_kept = min(self.starts[length:]), max(self.starts[:length], default=-1)
            if first > last_kept:
                del self.alive[first:]
            del self.starts[length:]

    def changed(self, list items):
        """The indexes at which an item may differ from its record."""
        cdef Py_ssize_t at, position, fetched = 0, recorded = len(self.alive)
        found = []
        for at in range(min(len(items), len(self.starts))):
            position = self.starts[at]
            # The time goes on waiting for memory, and the record says which objects come next.
            while fetched < min(position + LOOK_AHEAD, recorded):
                if self.entries[fetched].kind != IMMUTABLE:
                    prefetch(self.entries[fetched].address)
                fetched += 1
            if not self.same(list_item(<PyObject*> items, at), &position):
                found.append(at)
        return found

    cdef bint add(self, value, int depth) except -1:
        """False if it nests too deeply to record."""
        if depth > MAX_DEPTH:
            return False
        cdef Kind kind = UNKNOWN
        children = ()
        if value is None or isinstance(value, (str, int, float)):
            kind = IMMUTABLE
        elif type(value) is dict:
            kind, children = DICT, [part for pair in value.items() for part in pair]
        elif type(value) is list:
            kind, children = LIST, value
        elif hasattr(value, "__pydantic_extra__"):
            kind, children = MODEL, (value.__dict__, value.__pydantic_extra__)
        cdef Py_ssize_t position = len(self.alive)
        cdef Entry* grown
        if position == self.capacity:
            grown = <Entry*> PyMem_Realloc(self.entries, (2 * position + 64) * sizeof(Entry))
            if grown == NULL:
                raise MemoryError
            self.entries, self.capacity = grown, 2 * position + 64
        self.entries[position] = Entry(<PyObject*> value, len(children) // (2 if kind == DICT else 1), kind)
        self.alive.append(value)
        for child in children:
            if not self.add(child, depth + 1):
                return False
        return True

    cdef inline bint same(self, PyObject* value, Py_ssize_t* position) except -1:
        cdef Entry* entry = self.entries + position[0]
        position[0] += 1
        return entry.address == value and (entry.kind == IMMUTABLE or self.same_inside(entry, position))

    cdef bint same_inside(self, Entry* entry, Py_ssize_t* position) except -1:
        cdef PyObject* value = entry.address
        cdef Py_ssize_t at = 0, number
        cdef PyObject* key
        cdef PyObject* inner
        if entry.kind == DICT:
            if dict_size(value) != entry.size:
                return False
            for number in range(entry.size):
                dict_next(value, &at, &key, &inner)
                if not (self.same(key, position) and self.same(inner, position)):
                    return False
        elif entry.kind == LIST:
            if list_size(value) != entry.size:
                return False
            for at in range(entry.size):
                if not self.same(list_item(value, at), position):
                    return False
        elif entry.kind == MODEL:
            fields, extra = (<object> value).__dict__, (<object> value).__pydantic_extra__
            return self.same(<PyObject*> fields, position) and self.same(<PyObject*> extra, position)
        return entry.kind != UNKNOWN
