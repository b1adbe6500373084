"""Two backward passes share one operation. The linter must agree with torch on what happens."""

import pytest

from torchlint_assert import linter
from torchlint_assert.project.project import Project

PROGRAM = """\
import torch
import torch.nn.functional as F
from torch import nn
w = torch.rand(4, 4, requires_grad=True)
x, ids = torch.rand(4, 4), torch.tensor([0, 1, 2, 3])
own = torch.ones(1, requires_grad=True)
shared = {}
(shared + own).sum().backward()
(shared + own).sum().backward()
"""
RAISING = """
w * 2; 2 * w; w / 2; 1 / w; w * x; x / w; w ** 2; 2 ** w; w @ x; x @ w; w.mul(2); w.div(x); w.pow(2)
w.square(); w.sqrt(); w.exp(); w.log(); w.sin(); w.cos(); w.abs(); w.tanh(); w.sigmoid(); w.relu()
F.leaky_relu(w); F.gelu(w); F.elu(w); F.selu(w); F.silu(w); F.softplus(w); w.softmax(0)
w.log_softmax(0); w.mm(x); torch.matmul(x, w); w[None].bmm(x[None]); F.linear(x, w); w.norm()
F.normalize(w); w.std(); w.var(); w.rsqrt(); F.embedding(ids, w); F.conv1d(x, w[..., None])
nn.Linear(4, 4)(x); nn.Linear(4, 4).requires_grad_(False)(w); nn.Embedding(4, 4)(ids)
nn.Conv1d(4, 4, 1)(x); nn.BatchNorm1d(4)(x); nn.LayerNorm(4)(x); nn.GRU(4, 4)(x)[1]
nn.InstanceNorm1d(4, affine=True)(x); nn.InstanceNorm1d(4)(w); nn.LSTMCell(4, 4)(x)[0]
F.mse_loss(w, x); F.mse_loss(x, w); F.l1_loss(w, x); F.cross_entropy(w, ids); F.nll_loss(w, ids)
F.binary_cross_entropy(x, w); F.kl_div(w, x, reduction="sum"); torch.cat([w.exp(), x]).t()[0]
"""
SURVIVING = """
w; w + 1; 1 - w; -w; w.neg(); w - x; w.sum(); w.mean(); w.mean(0); w.t(); w.view(-1); w[0]; w[1:]
w.clone(); w.double(); torch.cat([w, x]); torch.stack([w, w]); w.repeat(2, 1); w.chunk(2)[0]
w.round(); w.sign(); w.floor(); nn.Flatten()(w); nn.Identity()(w); nn.Dropout(0.0)(w); sum([w, x])
(w > 0) * 2; (w > 0).float() * 2; w.argmax(0) * 2.0; w.max(0)[1] * 2.0; w.max(0).indices * 2.0
w.sort()[1] * 2.0; w.topk(2)[1] * 2.0; w.argsort() * 2.0; w.long() * 2.0; w.detach() * 2; w.data * 2
torch.zeros_like(w.exp()) * 2; torch.ones_like(w.exp()) * 2; torch.randn_like(w.exp()) * 2
torch.full_like(w.exp(), 2) * 2; torch.empty_like(w.exp()) * 2; w.exp().new_zeros(4) * 2
w.exp().new_ones(4) * 2; w.exp().new_tensor([1.0]) * 2; torch.tensor(w.exp().tolist()) * 2
x.type_as(w.exp()) * 2; x.to(w.exp()) * 2; x.view_as(w.exp()) * 2; x.expand_as(w.exp()) * 2
x * w.exp().sum().item(); x * float(w.exp().sum()); x * w.exp().size(0); x * len(w.exp())
x[w.exp().argmax(0)] * 2; x[w.exp() > 0] * 2; torch.where(w.exp() > 0, x, x) * 2
x.masked_fill(w.exp() > 0, 0) * 2; x.gather(0, w.exp().argmax(0, keepdim=True)) * 2
F.one_hot(w.exp().argmax(0)) * 2.0; torch.multinomial(w.exp(), 1) * 2.0; w.exp().nonzero() * 2.0
torch.distributions.Normal(w.exp(), 1).sample() * 2; torch.isnan(w.exp()) * 2.0
torch.distributions.Categorical(w.exp()).sample() * 2.0; w.exp().any() * 2.0; w.exp().eq(1) * 2.0
torch.autograd.Variable(w.exp()) * 2; nn.Parameter(w.exp()); torch.tensor(w.exp()) * 2
w.exp().detach().requires_grad_(); w.exp().detach_() * 2; torch.bucketize(w.exp(), x[0]) * 2.0
nn.InstanceNorm1d(4)(x); nn.BatchNorm1d(4, affine=False)(x); nn.GroupNorm(2, 4, affine=False)(x)
nn.Embedding.from_pretrained(x)(ids); nn.Embedding(4, 4, _freeze=True)(ids); x * 2; x.exp()
torch.from_numpy(w.exp().detach().numpy()) * 2; w.exp().count_nonzero() * 2.0
torch.tensor([w.exp().sum(), w.sum()]) * 2; torch.FloatTensor([w.exp().sum(), w.sum()]) * 2
torch.Tensor([w.exp().sum()]) * 2; torch.as_tensor([w.exp().sum()]) * 2; x.new_tensor(w.exp()) * 2
torch.full((4,), w.exp().sum().item()) * 2; torch.rand_like(w.exp()) * 2; w.exp().new(4).zero_() * 2
w.exp().new_full((4,), 2) * 2; w.exp().new_empty(4) * 2; torch.randint_like(w.exp(), 3) * 2
w.exp().type(torch.LongTensor) * 2.0; w.exp().to(torch.int64) * 2.0; w.exp().type_as(ids) * 2.0
w.exp().to(ids) * 2.0; w.exp().bool() * 2.0; w.exp().int().float() * 2; w.exp().median(0)[1] * 2.0
w.exp().kthvalue(1)[1] * 2.0; w.exp().mode()[1] * 2.0; w.exp().cummax(0)[1] * 2.0; x.clone() * 2
torch.searchsorted(x, w.exp()) * 2.0; w.exp().isfinite() * 2.0; x.reshape(w.exp().shape) * 2
torch.broadcast_tensors(x, w.exp())[0] * 2; torch.meshgrid(x[0], w.exp()[0])[0] * 2
F.max_pool1d(w.exp(), 2, return_indices=True)[1] * 2.0; w.exp().signbit() * 2.0
torch.distributions.Bernoulli(w.sigmoid()).sample() * 2; torch.no_grad()(torch.exp)(w) * 2
"""


def cases(text, raises):
    return [(one, raises) for line in text.strip().splitlines() for one in line.split("; ")]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("shared", "raises"), cases(RAISING, True) + cases(SURVIVING, False))
def test_a_finding_means_that_torch_raises(shared, raises, tmp_path):
    pytest.importorskip("torch")
    program = PROGRAM.format(shared)
    if raises:
        with pytest.raises(RuntimeError, match="a second time"):
            exec(program, {})
    else:
        exec(program, {})
    (tmp_path / "main.py").write_text(program)
    verdicts = linter.lint_program(Project.at(tmp_path), tmp_path / "main.py", []).verdicts
    assert [f.code for f in linter.assess(verdicts)[0]].count("TLA505") == raises
