"""The `auto` linkage for strings: by template where lines recur, else as noisy copies."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamgas.clustering.auto.strings.families import family_tree
from streamgas.clustering.auto.strings.lexicon import is_unspaced_phrase, read_word
from streamgas.clustering.auto.strings.noisy_copies import copies_tree, miscopied_share
from streamgas.clustering.auto.strings.slots import Node, template_of
from streamgas.clustering.auto.strings.templates import find_groups
from streamgas.clustering.cuts import cut
from streamgas.clustering.dendrogram import Dendrogram, Join, joins_of, tree_from_joins
from streamgas.clustering.linkage import Clustering, Members, WholeSnapshotLinkage
from streamgas.gas.snapshot import Snapshot
from streamgas.neighbours.cleaning import clipped
from streamgas.neighbours.edit_distance import paired_distances, within_edits
from streamgas.neighbours.lines import Line
from streamgas.neighbours.masking import MASK
from streamgas.neighbours.notes import digest, notes_on
from streamgas.neighbours.patterns import ANY
from streamgas.neighbours.templates import Template
from streamgas.spaces import Space, StringSpace

_FADED = 0.25  # points: a single line after two half-lives
_RARE = 16  # lines; under `half_life: auto`, fewer are too few for a silence to mean anything
_RECENT = 500  # points
_NOISY_SHARE = 0.2  # of the stream being miscopies, past which it is read as noisy copies
_SCATTERED_SHARE, _MOST_STRANGERS = 0.75, 64
_SLIP_RATIO = 8  # how much commoner a string is than a slip of it
_REACH, _LONGEST_REACH = 0.25, 0.6
_FINE_HEIGHT, _MAIN_HEIGHT = 0.1, 0.2  # below which fine clusters, and templates, are whole


class _Grouping(NamedTuple):
    """With an entry for each node. A cluster goes by the index of one of its members."""

    main: np.ndarray
    fine: np.ndarray
    reach: np.ndarray
    templates: Sequence[Template] = ()


class StringLinkage(WholeSnapshotLinkage):
    """Groups strings by the template that printed them, or else by the original that they copy.

    Log lines recur with new values in a few places, while DNA reads and misspelt names are noisy
    copies in which nothing need recur. The stream itself shows which of the two it is.
    """

    def link(self, current: Snapshot, space: Space) -> Clustering:
        assert isinstance(space, StringSpace)
        snapshot, settings = current, self.settings
        lines, notes = space.reader.lines(snapshot.nodes), notes_on(snapshot.nodes, space.notes)
        nodes = list(map(Node, map(digest, snapshot.nodes), lines, notes))
        firsts: dict[tuple[int, str], int] = {}
        twins = [firsts.setdefault((each.kept, each.form), n) for n, each in enumerate(lines)]
        distinct, form_of = np.unique(twins, return_inverse=True)
        forms = [clipped(lines[node].form) for node in distinct]
        mass = np.bincount(form_of, snapshot.mass) + 1e-9
        unseen, lately, usually = _misses(snapshot)

        is_noisy = unseen > _NOISY_SHARE and unseen * miscopied_share(forms, mass) > _NOISY_SHARE
        if is_noisy:
            tree, height = copies_tree(forms, mass)
            labels = cut(tree, height=height)[form_of]
            found = _Grouping(labels, labels, np.full(len(labels), height))
        else:
            found = _by_template(nodes, snapshot, distinct, form_of, mass)
        alone = _strays(found.main[distinct], mass, unseen, is_noisy)
        if mass[alone].sum() > mass.sum() / 2 and (
            settings.n_clusters or settings.linkage != "auto"
        ):
            alone[:] = False  # clusters were asked for, so the stream cannot be mostly noise
        # A faded node stays as long as its cluster does: it is evidence of what varies.
        totals = np.bincount(found.fine, snapshot.mass)
        is_present = totals >= min(_FADED, totals.max())
        if settings.half_life == "auto" and not is_noisy:
            is_present |= np.bincount(found.fine, [note.lines for note in notes]) < _RARE
        kept = np.flatnonzero(is_present[found.fine])
        leaves = np.flatnonzero(~alone[form_of[kept]])
        members = kept[leaves]
        if not len(members):
            dendrogram = Dendrogram(np.empty((0, 4)), 0)
        elif is_noisy:
            count = len(np.unique(found.main[members]))
            dendrogram = Dendrogram(_over_nodes(tree, form_of[members]), count)
        else:
            dendrogram = _nested(found, members, nodes)
        crowded = {node.digest: node.note for node in nodes if node.note.many}
        snapshot = snapshot.keeping(kept)
        return Clustering(
            snapshot=snapshot,
            space=replace(space, notes=crowded, templates=found.templates),
            nodes=list(snapshot.nodes),
            reach=found.reach[kept],
            leaves=leaves,
            dendrogram=dendrogram,
            members=Members.of_nodes(list(snapshot.nodes)),
            fit_error=lately,
            drift=float(np.clip(2 * (lately - usually), 0, 1)),
            memory_points=max(int(snapshot.mass.sum()), 1),
        )


def _misses(snapshot: Snapshot) -> tuple[float, float, float]:
    """Return the share of strings that had no node, and the mean miss: lately, and in all."""
    sample = snapshot.sample
    misses, weights = sample.points[:, 0], sample.weights(snapshot.mass) + 1e-300
    horizon = sample.age.min() + _RECENT
    recent = sample.weights_since(weights, np.full(len(snapshot.mass), horizon))
    pairs = (misses > 0, weights), (misses, recent), (misses, weights)
    unseen, lately, usually = (float(np.average(each, weights=own)) for each, own in pairs)
    return unseen, lately, usually


def _strays(labels: np.ndarray, mass: np.ndarray, unseen: float, is_noisy: bool) -> np.ndarray:
    """Mark the noise. A line that came once is a cluster where lines recur, and noise elsewhere."""
    alone = np.bincount(labels)[labels] == 1
    if is_noisy:
        return alone & (mass < 2)
    scattered = min(mass[alone].sum() / mass.sum(), unseen) > _SCATTERED_SHARE
    return alone & (scattered and alone.sum() > _MOST_STRANGERS)


def _by_template(
    nodes: list[Node],
    snapshot: Snapshot,
    distinct: np.ndarray,
    form_of: np.ndarray,
    mass: np.ndarray,
) -> _Grouping:
    """`distinct` has a node for each form, and `mass` the form's mass."""
    lines = [nodes[node].line for node in distinct]
    groups = find_groups(lines, mass)
    group_of = np.empty(len(lines), np.int64)
    for number, group in enumerate(groups):
        group_of[group.members] = number
    members: list[list[int]] = [[] for _ in groups]
    for node in np.argsort(snapshot.node_ids).tolist():
        members[group_of[form_of[node]]].append(node)

    templates, fine = [], np.empty(len(nodes), np.int64)
    for group, own in zip(groups, members, strict=True):
        templates.append(template := template_of(group.tokens, [nodes[node] for node in own]))
        oldest: dict[object, int] = {}
        for node in own:
            values = template.values(nodes[node].line) if template.is_split else None
            fine[node] = oldest.setdefault(template.telling(values) if values else (), node)
    heads = np.array([max(group.members, key=mass.__getitem__) for group in groups])
    origins = _origins([lines[head] for head in heads], mass[heads])
    main = np.array([own[0] for own in members])[origins]
    reach = np.array([_reach_of(group.tokens) for group in groups])
    return _Grouping(main[group_of[form_of]], fine, reach[group_of[form_of]], templates)


def _reach_of(tokens: list[str]) -> float:
    """A new line may differ in every parameter, and a little besides."""
    solid = max(len(tokens) - tokens.count(MASK), 1)
    return min(_REACH + tokens.count(ANY) / solid, _LONGEST_REACH)


def _origins(lines: list[Line], mass: np.ndarray) -> np.ndarray:
    """Return for each line its own index, or that of the far commoner line that it misspells."""
    origins, order = np.arange(len(lines)), np.argsort(-mass, kind="stable")
    forms = [lines[row].form for row in order]
    for row, count in zip(
        order, np.searchsorted(-mass[order], -_SLIP_RATIO * mass[order], "right"), strict=True
    ):
        form, words = lines[row].form, lines[row].form.split(" ")
        if not count or (any(read_word(w).is_sign for w in words) and not is_unspaced_phrase(form)):
            continue  # in a log line, one sign makes another word
        edits = len(form) // 4 if len(words) == 1 else min(2 + (len(form) >= 60), len(form) // 4)
        for other in order[within_edits(form, forms[:count], edits)]:
            if lines[other].kept == lines[row].kept:
                origins[row] = origins[other]
                break
    return origins


def _nested(found: _Grouping, members: np.ndarray, nodes: list[Node]) -> Dendrogram:
    """Return the tree in which fine clusters are whole first, then templates, then families."""
    fine, main = (
        first[number]
        for _, first, number in (
            np.unique(labels[members], return_index=True, return_inverse=True)
            for labels in (found.fine, found.main)
        )
    )
    forms = [clipped(nodes[node].line.form) for node in members]
    depths = _FINE_HEIGHT / 2 * paired_distances(forms, [forms[head] for head in fine])
    joins = [Join(head, leaf, depths[leaf]) for leaf, head in enumerate(fine) if head != leaf]
    joins += [
        Join(main[head], head, _FINE_HEIGHT) for head in np.unique(fine) if main[head] != head
    ]
    heads = np.unique(main)
    tokens = {name: template.tokens for template in found.templates for name in template.nodes}
    across, families, *_ = family_tree(
        [tokens[nodes[found.main[members[h]]].digest] for h in heads]
    )
    across[:, 2] = _MAIN_HEIGHT + (1 - _MAIN_HEIGHT) * across[:, 2]
    tree = tree_from_joins([*joins, *joins_of(across, heads)])
    return Dendrogram(tree, len(heads), len(np.unique(fine)), families)


def _over_nodes(tree: np.ndarray, form_of: np.ndarray) -> np.ndarray:
    """Turn a tree over forms into one over nodes. A form may have no node, or one per shard."""
    node_of, joins = [-1] * (len(tree) + 1), []
    for node, form in enumerate(form_of.tolist()):
        if node_of[form] >= 0:
            joins.append(Join(node_of[form], node, 0.0))
        node_of[form] = node
    for left, right, height, _ in tree.tolist():
        sides = node_of[int(left)], node_of[int(right)]
        node_of.append(max(sides))
        if min(sides) >= 0:
            joins.append(Join(*sides, height))
    return tree_from_joins(joins)
