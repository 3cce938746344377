"""The loss of a linear stack to second order in its weights, block by block.

The parameters are one weight per member, then one intercept per output. For squared error the
expansion is exact, so one pass over the rows serves every fit, fold and contribution.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from .objectives import Objective, Squared
from .panel import PART_CELLS, Panel, Sheet
from .threads import fit_in_threads
from .truth import Array


@dataclass(frozen=True, eq=False)
class Quadratic:
    point: Array
    loss: float
    gradient: Array
    hessian: Array
    rows: int

    def moved(self, point: Array) -> "Quadratic":
        """The same quadratic, written around another point."""
        step = point - self.point
        turn = self.hessian @ step
        loss = self.loss + step @ (self.gradient + turn / 2)
        return Quadratic(point, float(loss), self.gradient + turn, self.hessian, self.rows)


def total(parts: Iterable[Quadratic]) -> Quadratic:
    """The sum of quadratics that are written around one point."""
    first, *rest = parts
    return Quadratic(
        first.point,
        sum((part.loss for part in rest), first.loss),
        sum((part.gradient for part in rest), first.gradient),
        sum((part.hessian for part in rest), first.hessian),
        sum((part.rows for part in rest), first.rows),
    )


def anchor_point(panel: Panel) -> Array:
    """The parameters at which the stack is the anchor."""
    point = np.zeros(panel.n_members + panel.width)
    point[panel.space.anchors] = 1 / len(panel.space.anchors)
    return point


def squared_blocks(panel: Panel) -> list[Quadratic]:
    """The exact squared error of each block, computed once for all the parts of a sheet."""
    sheet = panel.sheet
    if Squared not in sheet.memo:
        # Whole blocks share out over the cores better than one small matrix product does.
        expand_block = partial(_expand_block, sheet, objective=Squared(), point=anchor_point(panel))
        blocks = Panel.whole(sheet).blocks
        sheet.memo[Squared] = fit_in_threads(expand_block, blocks, sheet.deviations.size > PART_CELLS)
    return [sheet.memo[Squared][block] for block in panel.blocks]


def expand(panel: Panel, objective: Objective, point: Array) -> list[Quadratic]:
    """One quadratic per block."""
    return [_expand_block(panel.sheet, block, objective, point) for block in panel.blocks]


def slope(panel: Panel, objective: Objective, point: Array) -> tuple[float, Array]:
    """The loss and its gradient, which cost a fraction of the Hessian."""
    sheet = panel.sheet
    parts = (_first_order(sheet, span, sheet.deviations_of(span), objective, point)[:2] for span in panel.chunks())
    losses, gradients = zip(*parts, strict=True)
    return sum(losses), np.sum(gradients, axis=0)


def _first_order(
    sheet: Sheet, span: slice, deviations: Array, objective: Objective, point: Array
) -> tuple[float, Array, Array]:
    count = len(sheet.members)
    margin = sheet.margin(span, deviations, point[:count]) + point[count:]
    loss, slopes, curvature = objective.evaluate(margin, sheet.target[span])
    along_anchor = np.vdot(sheet.anchor[span], slopes)
    by_member = deviations.reshape(count, -1) @ slopes.ravel().astype(np.float32)
    return loss, np.append(by_member.astype(np.float64) + along_anchor, slopes.sum(axis=0)), curvature


def _expand_block(sheet: Sheet, block: int, objective: Objective, point: Array) -> Quadratic:
    parts = (_expand_span(sheet, span, objective, point) for span in sheet.chunks(block))
    result = next(parts)
    for part in parts:
        result = total([result, part])
    return result


def _expand_span(sheet: Sheet, span: slice, objective: Objective, point: Array) -> Quadratic:
    deviations, anchor, count = sheet.deviations_of(span), sheet.anchor[span], len(sheet.members)
    loss, gradient, curvature = _first_order(sheet, span, deviations, objective, point)
    if curvature.ndim == 1:
        root = np.sqrt(curvature)
        scaled = deviations if isinstance(objective, Squared) else deviations * root.astype(np.float32)
        anchor = anchor * root
        cross, corner = (scaled @ root.astype(np.float32))[:, None] + anchor @ root, curvature.sum()
    else:
        # diag(p) - pp' is the covariance under p: centre each row's margins on their mean under p.
        root, chance = np.sqrt(curvature).astype(np.float32), curvature.astype(np.float32)
        scaled = deviations - np.einsum("mnk,nk->mn", deviations, chance)[..., None]
        scaled *= root
        anchor = (anchor - np.einsum("nk,nk->n", anchor, curvature)[:, None]) * root
        cross = np.einsum("mnk,nk->mk", scaled, root) + np.einsum("nk,nk->k", anchor, root)
        corner = np.diag(curvature.sum(axis=0)) - curvature.T @ curvature
        scaled, anchor = scaled.reshape(count, -1), anchor.ravel()
    shared = (scaled @ anchor.astype(np.float32)).astype(np.float64) + anchor @ anchor / 2
    hessian = np.empty((len(point), len(point)))
    hessian[:count, :count] = scaled @ scaled.T + shared[:, None] + shared
    hessian[:count, count:], hessian[count:, :count], hessian[count:, count:] = cross, cross.T, corner
    return Quadratic(point, loss, gradient, hessian, len(curvature))
