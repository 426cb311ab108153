"""The optimum of ``LinearSVC``'s default problem, for many labelings of the same patterns.

Each problem minimises ½‖w‖² + Σ cᵢ max(0, 1 − sᵢ w·xᵢ)², where x ends in a 1 for the intercept.
While most trials lie inside the margin, as they do in fMRI, all problems have nearly the same
Hessian. In coordinates that whiten it, conjugate gradients need few steps, and a step of all
problems is two matrix products. With about as many dimensions as trials the classes separate, and
the dual problem is the better conditioned. What does not converge either way is finished exactly,
by Newton's method on the trials inside the margin (Keerthi and DeCoste 2005).
"""

import numpy as np
from scipy.linalg import lapack

from bidsdecode import Floats, Ints
from bidsdecode.compiled import kernel

#: The weights, which trials lie inside the margin, and which problems are solved.
Attempt = tuple[Floats, Floats, Floats]
_TOLERANCE = 1e-9
_GRADIENT_STEPS = 80
_NEWTON_STEPS = 200
_WHOLE_STEPS = 16
_WIDE = 0.85
_DUAL_TOLERANCE = 1e-5
_EPOCHS = 100
_OVERSHOOT = 1.3
_PROBLEMS_AT_ONCE = 16


def one_against_rest(A: Floats, labels: Ints, costs: Floats, n_classes: int) -> Floats:
    """(labelings, classes, dimensions + 1), for labels and costs of shape (labelings, trials)."""
    classes = np.arange(n_classes)[-1 if n_classes == 2 else 0 :]
    signs = np.where(labels[:, None] == classes[:, None], 1, -1).astype(np.float32)
    costs = np.repeat(costs.astype(np.float32), len(classes), axis=0)
    X = np.ascontiguousarray(np.column_stack([A, np.ones(len(A))]), dtype=np.float64)
    weights = solve(X, signs.reshape(-1, len(A)), costs).reshape(len(labels), len(classes), -1)
    return np.concatenate([-weights, weights], axis=1) / 2 if n_classes == 2 else weights


def solve(X: Floats, signs: Floats, costs: Floats) -> Floats:
    """(problems, dimensions). A cost of 0 leaves a trial out of a problem."""
    (trials, size), single = X.shape, X.astype(np.float32)
    # With a soft margin the primal stays well conditioned, and many problems repay its whitening.
    soft = 4 * len(signs) > size and costs.mean() * np.vdot(single, single) < 10 * trials
    way = _by_duals if size > _WIDE * trials and not soft else _by_gradients
    weights, inside, done = way(X, single, signs, costs)
    products = X @ X.T if 2 * size > trials and not done.all() else np.empty((0, 0))
    for problem in np.flatnonzero(~done):
        own = signs[problem].astype(float), costs[problem].astype(float)
        _newton(X, products, *own, inside[problem], weights[problem])
    return weights


def _by_duals(X: Floats, single: Floats, signs: Floats, costs: Floats) -> Attempt:
    duals = signs * _dual_descent(single @ single.T, signs, costs)
    weights, inside = (duals * signs) @ X, duals > 0
    # At the optimum, a trial's slack is its dual over 2c, or else it lies beyond the margin.
    errors = 1 - signs * (weights @ X.T) - duals / (2 * np.where(inside, costs, 1))
    errors = np.where(inside, np.abs(errors), errors * (costs > 0))
    return weights, inside, errors.max(axis=1) <= 10 * _DUAL_TOLERANCE


def _by_gradients(X: Floats, single: Floats, signs: Floats, costs: Floats) -> Attempt:
    hessian = 2 * costs.mean() * (single.T @ single).astype(float)
    np.fill_diagonal(hessian, hessian.diagonal() * (1 + 1e-5) + 1)
    root = lapack.dtrtri(np.linalg.cholesky(hessian).T)[0].T.astype(np.float32)
    whitened = single @ root.T
    found, done = _descend(whitened, root @ root.T, signs, costs)
    weights = (found @ root).astype(float)
    return weights, signs * (found @ whitened.T) < 1, done


@kernel
def _dual_descent(products: Floats, signs: Floats, costs: Floats) -> Floats:
    """Coordinate descent on the duals. Returns them with their signs, (problems, trials)."""
    trials, mixes = len(products), np.zeros(signs.shape, np.float32)
    for start in range(0, len(signs), _PROBLEMS_AT_ONCE):
        going = np.arange(start, min(start + _PROBLEMS_AT_ONCE, len(signs)))
        # In a fixed order it crawls when all patterns share a component.
        np.random.seed(0)  # noqa: NPY002
        for _ in range(max(_EPOCHS, trials // 8)):
            worst = np.zeros(len(going), np.float32)
            for i in np.random.permutation(trials):  # noqa: NPY002
                row = products[i]
                for slot, problem in enumerate(going):
                    if not costs[problem, i]:
                        continue
                    mix, sign, output = mixes[problem], signs[problem, i], np.float32(0)
                    for j in range(trials):
                        output += row[j] * mix[j]
                    dual, give = sign * mix[i], 0.5 / costs[problem, i]
                    pull = 1 - sign * output - give * dual
                    worst[slot] = max(worst[slot], abs(pull) if dual > 0 else pull)
                    mix[i] = sign * max(0, dual + _OVERSHOOT * pull / (row[i] + give))
            going = going[worst > _DUAL_TOLERANCE]
            if not len(going):
                break
    return mixes


@kernel
def _descend(Q: Floats, penalty: Floats, signs: Floats, costs: Floats) -> tuple[Floats, Floats]:
    """Conjugate gradients on ½ uᵀ·penalty·u + loss(Q u). Returns u, and which converged."""
    count, (trials, size) = len(signs), Q.shape
    result, done = np.zeros((count, size), np.float32), np.zeros(count, np.bool_)
    state = np.zeros((4, count, size), np.float32)
    position, pulled, direction, earlier = state[0], state[1], state[2], state[3]
    slack, pressure = np.ones((count, trials), np.float32), 2 * costs * signs
    problem, value = np.arange(count), costs.sum(axis=1).astype(np.float64)
    change, transposed = np.empty(trials, np.float32), np.ascontiguousarray(Q.T)
    for _ in range(max(_GRADIENT_STEPS, size // 2)):
        gradients = pulled[:count] - pressure[:count] @ Q
        for row in range(count - 1, -1, -1):
            gradient, last, heading = gradients[row], earlier[row], direction[row]
            size_now = size_before = overlap = np.float32(0)
            for j in range(size):
                size_now += gradient[j] * gradient[j]
                size_before += last[j] * last[j]
                overlap += gradient[j] * last[j]
            if size_now <= _TOLERANCE * value[row]:
                # The last unfinished problem takes this one's row.
                result[problem[row]], done[problem[row]] = position[row], True
                count -= 1
                state[:, row], slack[row] = state[:, count], slack[count]
                problem[row], value[row] = problem[count], value[count]
                continue
            keep = (
                max(np.float32(0), (size_now - overlap) / size_before)
                if size_before
                else np.float32(0)
            )
            for j in range(size):
                heading[j] = keep * heading[j] - gradient[j]
                last[j] = gradient[j]
        if not count:
            break
        outputs = direction[:count] @ transposed
        pulls = direction[:count] @ penalty
        for row in range(count):
            sign = signs[problem[row]]
            cost = costs[problem[row]]
            own = slack[row]
            push = pressure[row]
            heading = direction[row]
            pull = pulls[row]
            place = position[row]
            held = pulled[row]
            output = outputs[row]
            slope = curvature = total = np.float32(0)
            for j in range(size):
                slope += held[j] * heading[j]
                curvature += pull[j] * heading[j]
            for i in range(trials):
                change[i] = -sign[i] * output[i]
            length = np.float32(_line_search(slope, curvature, own, change, cost, 0.02))
            for j in range(size):
                place[j] += length * heading[j]
                held[j] += length * pull[j]
                total += np.float32(0.5) * place[j] * held[j]
            for i in range(trials):
                own[i] += length * change[i]
                inside = max(own[i], np.float32(0))
                push[i] = np.float32(2) * cost[i] * sign[i] * inside
                total += cost[i] * inside * inside
            value[row] = total
    for row in range(count):
        result[problem[row]] = position[row]
    return result, done


@kernel
def _line_search(
    slope: float, curvature: float, slack: Floats, change: Floats, costs: Floats, precision: float
) -> float:
    """The step that minimises the piecewise quadratic objective along a line."""
    number, length = slack.dtype.type, 1.0
    low, high = 0.0, np.inf
    for _ in range(60):
        first, second, step = number(0), number(0), number(length)
        for i in range(len(slack)):
            weighted = costs[i] * change[i] * number(slack[i] + step * change[i] > 0)
            first += weighted * slack[i]
            second += weighted * change[i]
        better = -(slope + 2 * first) / (curvature + 2 * second)
        if not abs(better - length) > precision * length:
            return better if np.isfinite(better) else 0.0
        low, high = (length, high) if better > length else (low, length)
        length = better if low < better < high else (low + high) / 2
    return length


@kernel
def _newton(
    X: Floats, products: Floats, signs: Floats, costs: Floats, inside: Floats, weights: Floats
) -> None:
    """Move ``weights`` to the optimum. Whole steps are quick but can cycle, so later ones search."""
    slack = 1 - signs * (X @ weights)
    for number in range(_NEWTON_STEPS):
        goal = _ridge_fit(X, products, signs, costs, np.flatnonzero(inside & (costs > 0)))
        after, step = 1 - signs * (X @ goal), goal - weights
        if (np.where(inside, -after, after) * costs).max() <= 1e-11:
            weights += step
            return
        change, length = after - slack, 1.0
        if number >= _WHOLE_STEPS:
            length = _line_search(weights @ step, step @ step, slack, change, costs, 1e-9)
        weights += length * step
        slack += length * change
        inside = slack > 0


@kernel
def _ridge_fit(X: Floats, products: Floats, signs: Floats, costs: Floats, inside: Ints) -> Floats:
    """The optimum if these trials are the ones inside the margin. products: X Xᵀ, or empty."""
    if not len(inside):
        return np.zeros(X.shape[1])
    root = np.sqrt(2 * costs[inside])
    wanted = signs[inside] * root
    if len(products) and len(inside) < X.shape[1]:
        own, mix = np.empty((len(inside), len(inside))), np.zeros(len(X))
        for i in range(len(inside)):
            for j in range(len(inside)):
                own[i, j] = products[inside[i], inside[j]] * root[i] * root[j]
        mix[inside] = _ridge_solve(own, wanted) * root
        return mix @ X
    scaled = X[inside] * root.reshape(-1, 1)
    if len(inside) < X.shape[1]:
        return _ridge_solve(scaled @ scaled.T, wanted) @ scaled
    return _ridge_solve(scaled.T @ scaled, wanted @ scaled)


@kernel
def _ridge_solve(products: Floats, right: Floats) -> Floats:
    """(products + I)⁻¹ right."""
    for j in range(len(right)):
        products[j, j] = products[j, j] * (1 + 1e-14) + 1
    solution = right.copy()
    _solve_factored(np.linalg.cholesky(products), solution)
    return solution


@kernel
def _solve_factored(lower: Floats, values: Floats) -> None:
    """Replace ``values`` by (L Lᵀ)⁻¹ values."""
    for i in range(len(values)):
        row, total = lower[i], values[i]
        for j in range(i):
            total -= row[j] * values[j]
        values[i] = total / row[i]
    for i in range(len(values) - 1, -1, -1):
        row = lower[i]
        found = values[i] = values[i] / row[i]
        for j in range(i):
            values[j] -= found * row[j]
