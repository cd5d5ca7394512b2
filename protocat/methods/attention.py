"""One-head attention between prototypes, shared by Proto-CAT, FEAT and CASTLE."""

from typing import NamedTuple

from torch import Tensor, nn

from protocat.methods.base import Episodes
from protocat.methods.dropout import Dropout
from protocat.methods.linear import linear


class Projected(NamedTuple):
    """`X Wq Wk^T`, `Y` and `Y Wv Wo`, each [..., classes, T, d]."""

    queries: Tensor
    keys: Tensor
    values: Tensor

    def join(self, episodes: Episodes, novel: "Projected") -> "Projected":
        return Projected(*map(episodes.join, self, novel))


class Folded(NamedTuple):
    """Four projections as two. Rows are projected one by one, so base rows need it only once."""

    query_key: Tensor
    value_output: Tensor

    def project(self, rows: Tensor, context: Tensor) -> Projected:
        return Projected(linear(rows, self.query_key), context, linear(context, self.value_output))


class Attention(nn.Module):
    """`X + Dropout(softmax(X Wq (Y Wk)^T / sqrt(d)) Y Wv Wo)` (Eq. 6).

    With `norm`, it is a Transformer's block: attention dropout, a bias and a LayerNorm.
    Without, `Wo` starts at zero, so that the block starts as the identity.
    """

    def __init__(self, dim: int, dropout: float, norm: bool, over: str = "classes") -> None:
        super().__init__()
        self.over = over
        self.softmax = nn.Sequential(nn.Softmax(dim=-1), Dropout(0.1 if norm else 0.0))
        self.query, self.key, self.value = (nn.Linear(dim, dim, bias=False) for _ in range(3))
        for layer in (self.query, self.key, self.value):
            nn.init.normal_(layer.weight, std=dim**-0.5)
        self.output = nn.Linear(dim, dim, bias=norm)
        nn.init.normal_(self.output.weight, std=dim**-0.5 if norm else 0)
        self.dropout = Dropout(dropout)
        self.norm = nn.LayerNorm(dim) if norm else nn.Identity()

    def fold(self) -> Folded:
        query, key, value, output = (
            layer.weight for layer in (self.query, self.key, self.value, self.output)
        )
        return Folded(linear(key.T, query.T) / len(key) ** 0.5, linear(output, value.T))

    def forward(self, rows: Tensor, projected: Projected) -> Tensor:
        """[E, classes, T, d] -> the same. Over classes, each frame index attends on its own."""
        axis = 1 if self.over == "classes" else 2
        queries, keys, values = (x.transpose(axis, 2) for x in projected)
        update = (self.softmax(queries @ keys.mT) @ values).transpose(axis, 2)
        if self.output.bias is not None:
            update = update + self.output.bias
        return self.norm(rows + self.dropout(update))


class Adapter(Attention):
    """Attention within the joint classifier, whose base rows are projected once."""

    def prepare(self, rows: Tensor, context: Tensor) -> tuple[Folded, Tensor, Projected]:
        folded = self.fold()
        return folded, rows, folded.project(rows, context)

    def adapt(
        self,
        episodes: Episodes,
        prepared: tuple[Folded, Tensor, Projected],
        rows: Tensor,
        context: Tensor,
    ) -> Tensor:
        """Novel `rows` and `context` [E, N, T, d] -> all prototypes [E, classes, T, d]."""
        folded, base_rows, base = prepared
        projected = base.join(episodes, folded.project(rows, context))
        return self(episodes.join(base_rows, rows), projected)
