"""Solves a small positive definite system in each lane, all at once."""

from bidsdecode import Floats
from bidsdecode.compiled import kernel
from bidsdecode_plugins.kernels.lanes import inverse_root

#: Rows are factorised this many at a time, so a matrix needs room up to a multiple of it.
ROWS_AT_ONCE = 4


@kernel
def factorise(matrix: Floats, size: int) -> None:
    """Replace the lower triangle by its Cholesky factor, with the diagonal inverted."""
    for top in range(0, size, ROWS_AT_ONCE):
        bottom = min(top + ROWS_AT_ONCE, size)
        for left in range(0, bottom, 2):
            _subtract_earlier_columns(matrix, top, left)
            for column in range(left, min(left + 2, size)):
                for row in range(max(top, column), bottom):
                    value = matrix[row, column]
                    if column > left:
                        value -= matrix[row, left] * matrix[column, left]
                    if row == column:
                        matrix[row, row] = inverse_root(value)
                    else:
                        matrix[row, column] = value * matrix[column, column]


@kernel
def _subtract_earlier_columns(matrix: Floats, i: int, j: int) -> None:
    """For four rows from i and two columns from j. The eight sums stay in registers."""
    a0, a1, a2, a3 = matrix[i, j], matrix[i + 1, j], matrix[i + 2, j], matrix[i + 3, j]
    n = j + 1
    b0, b1, b2, b3 = matrix[i, n], matrix[i + 1, n], matrix[i + 2, n], matrix[i + 3, n]
    for k in range(j):
        r0, r1, r2, r3 = matrix[i, k], matrix[i + 1, k], matrix[i + 2, k], matrix[i + 3, k]
        a, b = matrix[j, k], matrix[n, k]
        a0, a1, a2, a3 = a0 - r0 * a, a1 - r1 * a, a2 - r2 * a, a3 - r3 * a
        b0, b1, b2, b3 = b0 - r0 * b, b1 - r1 * b, b2 - r2 * b, b3 - r3 * b
    matrix[i, j], matrix[i + 1, j], matrix[i + 2, j], matrix[i + 3, j] = a0, a1, a2, a3
    matrix[i, n], matrix[i + 1, n], matrix[i + 2, n], matrix[i + 3, n] = b0, b1, b2, b3


@kernel
def inverse_trace(factor: Floats, column: Floats, total: Floats) -> None:
    """Add the trace of the inverse to ``total[0]``, for a matrix that ``factorise`` has been
    through. ``column`` is room for one column of the inverted factor."""
    for j in range(len(column)):
        column[j] = factor[j, j]
        squares = column[j] * column[j]
        for i in range(j + 1, len(column)):
            value = factor[i, j] * column[j]
            for k in range(j + 1, i):
                value -= factor[i, k] * column[k]
            # Entries below the diagonal are kept with their signs reversed.
            column[i] = value * factor[i, i]
            squares += column[i] * column[i]
        total[0] += squares


@kernel
def solve(factor: Floats, values: Floats) -> None:
    """Replace ``values`` by the solution, for a matrix that ``factorise`` has been through."""
    for i in range(len(values)):
        total = values[i]
        for j in range(i):
            total -= factor[i, j] * values[j]
        values[i] = total * factor[i, i]
    for i in range(len(values) - 1, -1, -1):
        found = values[i] = values[i] * factor[i, i]
        for j in range(i):
            values[j] -= found * factor[i, j]
