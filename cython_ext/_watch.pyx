# cython: language_level=3, boundscheck=False, wraparound=False
"""Tells which items of a long list are still the very objects that they were, all the way down.

Every dict, list and model within an item is recorded with the addresses of what it holds. A check compares those, so it
never reads a string. The record keeps its objects alive, so no address can be reused, and each container can be checked
on its own, in one flat loop.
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
    LOOK_AHEAD = 12
    MAX_DEPTH = 256
    CACHE_LINE = 64
    # Which word of a list, and of a dict, points to its contents in CPython. A wrong guess would only cost time.
    LIST_CONTENTS = 3
    DICT_CONTENTS = 4

cdef enum Kind:
    DICT, LIST, MODEL, UNKNOWN

cdef struct Container:
    PyObject* address
    size_t contents
    Py_ssize_t first_held
    int size
    Kind kind

cdef struct Item:
    PyObject* address
    Py_ssize_t first_held, first_container, stop_container


cdef void* with_room(void* array, Py_ssize_t length, size_t item_size) except NULL:
    """For one more. The capacity is the next power of two."""
    if length & (length - 1) == 0:
        array = PyMem_Realloc(array, max(2 * length, 1) * item_size)
        if array == NULL:
            raise MemoryError
    return array


cdef inline void fetch(Container* container) noexcept:
    prefetch(container.address)
    prefetch(<void*> container.contents)
    prefetch(<void*> (container.contents + CACHE_LINE))


cdef inline bint is_same(Container* container, PyObject** held) except -1:
    cdef PyObject* address = container.address
    cdef PyObject* key
    cdef PyObject* value
    cdef Py_ssize_t at, position = 0
    if container.kind == DICT:
        if 2 * dict_size(address) != container.size:
            return False
        for at in range(0, container.size, 2):
            dict_next(address, &position, &key, &value)
            if key != held[at] or value != held[at + 1]:
                return False
    elif container.kind == LIST:
        if list_size(address) != container.size:
            return False
        for at in range(container.size):
            if list_item(address, at) != held[at]:
                return False
    elif container.kind == MODEL:
        fields, extra = (<object> address).__dict__, (<object> address).__pydantic_extra__
        return <PyObject*> fields == held[0] and <PyObject*> extra == held[1]
    return container.kind != UNKNOWN


@cython.final
cdef class Watch:
    cdef Item* items
    cdef Container* containers
    cdef Py_ssize_t item_count, container_count
    cdef list alive
    cdef PyObject** held  # the addresses of those in `alive`

    def __cinit__(self):
        self.alive = []

    def __dealloc__(self):
        PyMem_Free(self.items)
        PyMem_Free(self.containers)
        PyMem_Free(self.held)

    def record(self, Py_ssize_t at, item):
        """Replace the record at this index, or add the next."""
        if not 0 <= at <= self.item_count:
            raise IndexError(at)
        cdef Py_ssize_t first_held = len(self.alive), first = self.container_count
        self.hold(item)
        if not self.add(item, 0):
            # A model's unsent fields can nest without end, or lead back to it. Such an item is always reported.
            self.containers[first].kind, self.container_count = UNKNOWN, first + 1
            del self.alive[first_held + 1 :]
        if at == self.item_count:
            self.items = <Item*> with_room(self.items, at, sizeof(Item))
            self.item_count += 1
        self.items[at] = Item(<PyObject*> item, first_held, first, self.container_count)

    def truncate(self, Py_ssize_t length):
        cdef Py_ssize_t at
        if not 0 <= length < self.item_count:
            return
        cdef Item oldest = self.items[length]
        for at in range(length, self.item_count):
            if self.items[at].first_held < oldest.first_held:
                oldest = self.items[at]
        self.item_count = length
        for at in range(length):
            if self.items[at].first_held > oldest.first_held:
                return
        self.container_count = oldest.first_container
        del self.alive[oldest.first_held :]

    def changed(self, list items not None):
        """The indexes at which an item may differ from its record."""
        cdef Py_ssize_t at
        found = []
        for at in range(min(len(items), self.item_count)):
            if list_item(<PyObject*> items, at) != self.items[at].address or not self.is_intact(self.items + at):
                found.append(at)
        return found

    cdef inline bint is_intact(self, Item* item) except -1:
        cdef Py_ssize_t at
        for at in range(item.first_container, item.stop_container):
            if at + LOOK_AHEAD < self.container_count:  # much of the time would go on waiting for memory
                fetch(self.containers + at + LOOK_AHEAD)
            if not is_same(self.containers + at, self.held + self.containers[at].first_held):
                return False
        return True

    cdef int hold(self, value) except -1:
        self.held = <PyObject**> with_room(self.held, len(self.alive), sizeof(PyObject*))
        self.held[len(self.alive)] = <PyObject*> value
        self.alive.append(value)
        return 0

    cdef bint add(self, value, int depth) except -1:
        """False if it nests too deeply to record."""
        if value is None or isinstance(value, (str, int, float)):
            return True
        if depth > MAX_DEPTH:
            return False
        cdef Container container = Container(<PyObject*> value, 0, len(self.alive), 0, UNKNOWN)
        children = ()
        if type(value) is dict:
            container.kind, container.contents = DICT, (<size_t*> container.address)[DICT_CONTENTS]
            children = [part for pair in value.items() for part in pair]
        elif type(value) is list:
            container.kind, container.contents = LIST, (<size_t*> container.address)[LIST_CONTENTS]
            children = value[:]
        elif hasattr(value, "__pydantic_extra__"):
            container.kind, children = MODEL, (value.__dict__, value.__pydantic_extra__)
        container.size = len(children)
        self.containers = <Container*> with_room(self.containers, self.container_count, sizeof(Container))
        self.containers[self.container_count] = container
        self.container_count += 1
        for child in children:
            self.hold(child)
        for child in children:
            if not self.add(child, depth + 1):
                return False
        return True
