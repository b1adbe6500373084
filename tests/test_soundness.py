"""Random small programs, inferred and then run: the inferences must be true of the real values."""

import random

import pytest

import torchlint_assert.linter  # noqa: F401 (loads the library models)
from torchlint_assert.domain.arrays import Array
from torchlint_assert.domain.values import NONE, integer
from torchlint_assert.engine.command_line import Options
from torchlint_assert.engine.entry_points import analyse
from torchlint_assert.engine.model_table import models
from torchlint_assert.project.project import Project

torch = pytest.importorskip("torch")
np = pytest.importorskip("numpy")

PROGRAMS = 200
STARTS = [
    "torch.tensor([0, 1, 2, 3, 255, 1])",
    "torch.tensor([[1, 2, 3], [3, -1, 0]])",
    "torch.arange(6)",
    "torch.tensor([0.0, 0.5, 1.0, 2.0, -1.5, 1.0])",
    "torch.from_numpy(np.array([4, 0, 0, 2, 1, 9]))",
    "torch.tensor([n % 3 for n in range(6)])",
    "torch.ones(2, 3)",
    "torch.from_numpy(np.array([(n, 7 - n) for n in range(3)]))",
    "torch.stack([torch.arange(3), torch.tensor([9, -1, 255])], 1)",
    "torch.randint(-1, 4, (6,))",
    "torch.rand(2, 3)",
    "nn.Linear(4, 3)(torch.randn(2, 4))",
]
EXPRESSIONS = """
    A + K | A - K | A * K | A / 2 | A // 2 | A % 3 | K - A | -A | A ** 2 | A + B | A - B | A * B
    A > K | A == K | A != K | (A > K) & (B < 3) | ~(A > K) | (A > K).long() | A - (A > 0).long()
    A.long() | A.float() | A.bool() | A.to(torch.uint8) | A.abs() | A.clamp(0, 2) | A.clamp(min=K)
    A.sigmoid() | A.tanh() | A.relu() | A.float().exp() | A.float().round() | A.float().softmax(-1)
    A[A > K] | A[A != K] | A[B > K] | A[0] | A[-1] | A[1:] | A[:2] | A[None] | A[..., 0] | A[:, 0]
    A[:, None] | A[[0, 1]] | A[torch.tensor([1, 0])] | A[A.argmax()] | A.flip(0) | A.clone() | A.t()
    A.view(-1) | A.reshape(-1, 1) | A.reshape(2, -1) | A.flatten() | A.squeeze() | A.unsqueeze(-1)
    A.sum() | A.sum(0) | A.float().mean(-1) | A.max(0)[0] | A.argmax(-1) | A.unique() | A.repeat(2)
    torch.where(A > K, A, B) | torch.where(A == K, 0, A) | torch.where(B > K, 7, -7) | A.detach()
    A.masked_fill(A == K, -100) | A.masked_fill(B > K, 5) | torch.cat([A, B]) | torch.stack([A, B])
    A.topk(1)[0] | A.topk(1)[1] | A.tril() | torch.einsum("ij,ij->i", A, B) | F.pad(A, (1, 0))
    torch.maximum(A, B) | torch.zeros_like(A) | torch.full_like(A, K) | A.chunk(2)[1] | A - A.min()
    torch.tensor([v - 1 for v in A.tolist()]) | torch.tensor([v for v in A.tolist() if v != K])
    torch.tensor([0 if v > K else v for v in A.tolist()]) | torch.from_numpy(A.numpy() + K) | A
    A[:, 1] | A[:, 1:] | A[1] | A[A[:, 0] > K] | A.T | A.unbind(-1)[0] | A.cumsum(0) | list(A)[-1]
    A.repeat(2, 1) | A.expand(2, -1) | A.gather(0, torch.zeros_like(A).long()) | A.bincount()
    A.scatter(0, torch.zeros_like(A).long(), 5) | F.one_hot(A) | A.movedim(0, -1) | A.cumprod(0)
    A.sort()[0] | torch.sort(A, 0, True).values | A.sort(dim=0).indices | A.argsort() | nn.Buffer(A)
    torch.from_numpy(np.sort(A.numpy(), 0)) | torch.from_numpy(A.numpy().argsort())
"""
STATEMENTS = """
    A[A == K] = 0 | A[A > K] = -100 | A[B > K] = 9 | A[0] = K | A[1:] = K | A[:] = K | A -= 1
    A += B | A.clamp_(0, 1) | A.fill_(K) | A[A > K] -= 1 | A.unsqueeze_(0) | A.view(-1)[0] = 50
    A.mul_(K) | A.copy_(B) | A.numpy()[0] = 40 | A.masked_fill_(A > K, 0) | A[:, 1] -= 1
    A.t_() | A[:, 0] = K
"""


def choices(table):
    return [item.strip() for line in table.splitlines() for item in line.split(" | ") if item]


def run(lines, seed, names=None):
    torch.manual_seed(seed)
    names = {} if names is None else names
    names |= {"torch": torch, "nn": torch.nn, "F": torch.nn.functional, "np": np}
    with torch.no_grad():
        exec("\n".join(lines), names)
    return names


def generate(rng):
    lines = [f"v{n} = {rng.choice(STARTS)}" for n in range(2)]
    count = 2
    while len(lines) < 9:
        is_statement = rng.random() < 0.25
        line = rng.choice(choices(STATEMENTS if is_statement else EXPRESSIONS))
        line = line.replace("A", f"v{rng.randrange(count)}").replace(
            "B", f"v{rng.randrange(count)}"
        )
        line = line.replace("K", str(rng.choice([-1, 0, 1, 2, 3, 255])))
        line = line if is_statement else f"v{count} = {line}"
        try:
            names = run([*lines, line], 0)
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError):
            continue
        if all(isinstance(v, torch.Tensor) and v.numel() for k, v in names.items() if k[0] == "v"):
            lines.append(line)
            count += not is_statement
    return lines, count


kept = []


@models.function("builtins.keep", takes_choices=True)
def keep(it, call):
    kept[:] = call.args
    return NONE


def infer(lines, count, folder):
    kept.clear()
    path = folder / "program.py"
    path.write_text("\n".join([*lines, f"keep({', '.join(f'v{n}' for n in range(count))})"]))
    project = Project.at(folder)
    analyse(project, project.load(path), models, Options())
    assert len(kept) == count
    return list(kept)


def runs_of(lines):
    """The names of the runs that reach the end, and of those that a later line stops."""
    is_random = any(word in line for line in lines for word in ("rand", "Linear"))
    finished, stopped = [], []
    for seed in range(150 if is_random else 1):
        names = {}
        try:
            finished.append(run(lines, seed, names))
        except (IndexError, RuntimeError):
            stopped.append(names)
    return finished, stopped


def check(inferred, tensors, before_a_failure=()):
    elements, shape = inferred.elements, inferred.shape
    values = torch.cat([tensor.flatten().double() for tensor in tensors])
    values = values[values.isfinite()]
    slack = 1e-5 * (1 + values.abs())
    assert (values >= elements.low - slack).all() and (values <= elements.high + slack).all()
    for tensor in tensors:
        assert inferred.dtype.name is None or inferred.dtype.is_float == tensor.is_floating_point()
        assert shape.rank in (None, tensor.ndim) and len(shape.sizes) <= tensor.ndim
        for size, real in zip(shape.sizes[::-1], tensor.shape[::-1], strict=False):
            assert integer(size) in (None, real)
    if elements.doubt or not len(values):
        return
    # A witness may be the very value that makes a later line fail.
    values = torch.cat([values, *(tensor.flatten().double() for tensor in before_a_failure)])
    values = values[values.isfinite()]
    slack = 1e-5 * (1 + values.abs())
    if elements.table is not None:
        for witness in elements.seen:
            assert ((values - witness).abs() <= slack).any() or abs(witness) > 1e30
    elif elements.seen:
        # A continuous witness says which side of 0 and 1 the values get to.
        assert elements.seen[0] >= -1e-3 or values.min() < 0
        assert elements.seen[-1] <= 1 + 1e-3 or values.max() > 1


@pytest.mark.parametrize("batch", range(4))
def test_real_values_lie_within_the_inferred_ones(batch, tmp_path):
    checked = 0
    for seed in range(batch, PROGRAMS, 4):
        lines, count = generate(random.Random(seed))
        real, stopped = runs_of(lines)
        for n, inferred in enumerate(infer(lines, count, tmp_path)):
            if isinstance(inferred, Array):
                early = [names[f"v{n}"] for names in stopped if f"v{n}" in names]
                try:
                    check(inferred, [names[f"v{n}"] for names in real], early)
                except AssertionError as error:
                    raise AssertionError(f"v{n} of:\n" + "\n".join(lines)) from error
                checked += bool(inferred.elements.seen)
    assert checked > PROGRAMS / 4, "too few arrays have witnesses for this to prove anything"
