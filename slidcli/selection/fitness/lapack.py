"""A Cholesky solver that releases the GIL, unlike SciPy's Python wrappers of LAPACK."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import cython_lapack

_POSV_ARGUMENT_COUNT = 8


@cache
def _load_posv_routine(routine_name: str) -> Any:
    """Return a ctypes function for the LAPACK routine `routine_name`, "sposv" or "dposv"."""
    # Read the function pointer from Cython's export table, as numba does.
    capsule = cython_lapack.__pyx_capi__[routine_name]
    get_name_prototype = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    get_pointer_prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    get_capsule_name = get_name_prototype(("PyCapsule_GetName", ctypes.pythonapi))
    get_capsule_pointer = get_pointer_prototype(("PyCapsule_GetPointer", ctypes.pythonapi))
    routine_prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * _POSV_ARGUMENT_COUNT)
    return routine_prototype(get_capsule_pointer(capsule, get_capsule_name(capsule)))


def solve_in_place(matrix: np.ndarray, right_hand_sides: np.ndarray) -> None:
    """Solve `matrix @ x = b` for each row b of `right_hand_sides`, and overwrite b with x.

    Args:
        matrix: A symmetric positive definite matrix of shape (n, n), C-contiguous, float32 or
            float64. Only its upper triangle is read, and it is overwritten.
        right_hand_sides: A C-contiguous array of shape (system_count, n), with the same dtype.

    Raises:
        numpy.linalg.LinAlgError: If `matrix` is not positive definite.
    """
    assert matrix.flags.c_contiguous
    assert right_hand_sides.flags.c_contiguous
    assert matrix.dtype == right_hand_sides.dtype
    order_pointer = ctypes.byref(ctypes.c_int(len(matrix)))
    system_count = ctypes.c_int(len(right_hand_sides))
    status_code = ctypes.c_int()
    posv = _load_posv_routine("sposv" if matrix.dtype == np.float32 else "dposv")
    # LAPACK is column-major, so the row-major upper triangle is its lower triangle ("L").
    posv(
        b"L",
        order_pointer,
        ctypes.byref(system_count),
        matrix.ctypes.data,
        order_pointer,
        right_hand_sides.ctypes.data,
        order_pointer,
        ctypes.byref(status_code),
    )
    if status_code.value:
        raise np.linalg.LinAlgError(
            "the scatter matrix is not positive definite; "
            "increase select.fitness.classifier.shrinkage"
        )
