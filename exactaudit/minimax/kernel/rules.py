"""The bounds and pruning rules, each with the reason that it is sound.

All rules depend on one fact: Cost is monotone, so a set of hypotheses needs at least as many queries as any subset.
A refuted node yields a *core*, a small subset that is refuted too. Only the literals that the whole core satisfies are
kept. They form a lemma, since the hypotheses that satisfy them include the core. A rule that refutes a node leaves this
lemma in `stack.cube[level]`.
"""

from exactaudit.bits import Array
from exactaudit.compiling import FULL, ZERO, at, highest_bit, inlined, lowest_bit
from exactaudit.minimax.kernel.members import Members, first_from, highest, is_settled, lowest, mask_at, members_of
from exactaudit.minimax.kernel.state import DEPTH, NONE, TICKS, Premises, Stack, Table
from exactaudit.minimax.kernel.words import copy, first, has, intersect


@inlined
def packing_refutes(table: Table, members: Members, stack: Stack, level: int, depth: int) -> bool:
    """Look greedily for 2^depth + 1 members that conflict pairwise, and leave them in `stack.items`.

    Sound because each of them needs a leaf of its own, and a tree of this depth has at most 2^depth leaves.
    """
    if depth > 30 or table.packing <= 1 << depth:
        return False
    items = stack.items
    high = highest(members)
    items[0] = lowest(members)
    for count in range(1 << depth):
        if table.beyond[at(items[count])] > high:
            return False
        items[count + 1] = first_from(members, table.beyond[at(items[count])])
    copy(stack.cube[at(level)], table.cubes[at(items[0])])
    for count in range(1, (1 << depth) + 1):
        intersect(stack.cube[at(level)], table.cubes[at(items[count])])
    return True


@inlined
def far_companion(table: Table, members: Members, stack: Stack, query: int, low: int, high: int) -> int:
    """A member that shows that the query does not settle this axis, or NONE if the query does.

    Such a member gives the same answer as one of the extremes, `low` and `high`, and conflicts with that extreme. The
    scan goes downward for a companion of `low` and upward for a companion of `high`. It does both at once, since one
    extreme often has no companion while the other has one in the first few words.
    """
    column = table.columns[at(query)]
    if has(column, low) == has(column, high):
        return high
    with_low = ZERO if has(column, low) else FULL  # column ^ with_low holds the hypotheses that answer as `low` does
    limit = table.beyond[at(low)]
    downward = upward = True
    for step in range(members.last - members.first + 1):
        stack.registers[TICKS] += 3
        if downward:
            word = members.places[at(members.last - step)]
            side = mask_at(members, members.last - step) & (column[at(word)] ^ with_low)
            if side != ZERO and 64 * word + highest_bit(side) >= limit:
                return 64 * word + highest_bit(side)
            downward = 64 * word > limit
        if upward:
            word = members.places[at(members.first + step)]
            side = mask_at(members, members.first + step) & ~(column[at(word)] ^ with_low)
            if side != ZERO and table.beyond[at(64 * word + lowest_bit(side))] <= high:
                return 64 * word + lowest_bit(side)
            upward = side == ZERO and table.beyond[at(64 * word)] <= high
        if not (downward or upward):
            break
    return NONE


@inlined
def single_query(table: Table, members: Members, axis: int, stack: Stack, level: int) -> int:
    """Find a query that settles the node. `members` are those on `axis`, which must be unsettled.

    If there is no such query, return −n. The first n entries of `stack.items` are then pairs of conflicting hypotheses,
    and no query separates all these pairs.

    Sound because a query settles the node only if it separates every two hypotheses that conflict. Each round keeps the
    candidates that separate one more pair, and tests the first candidate. On each axis it is enough to test the pairs
    that include the lowest or the highest member, since these two are also extremes of their own children.
    """
    candidates = stack.open[at(level)]
    cube = stack.cube[at(level)]
    pairs = stack.items
    axes = len(table.starts) - 1
    low, high = lowest(members), highest(members)
    one, other = low, high
    count = 0
    copy(candidates, table.queries)
    copy(cube, table.cubes[at(low)])
    while True:
        pairs[at(count)], pairs[at(count + 1)] = one, other
        count += 2
        intersect(cube, table.cubes[at(other)])
        for word in range(len(candidates)):
            candidates[word] &= table.cubes[at(one), word] ^ table.cubes[at(other), word]
        query = first(candidates)
        if query == NONE:
            return -count
        other = far_companion(table, members, stack, query, low, high)
        axes_left = axes - 1
        while other == NONE and axes_left > 0:
            axis = (axis + 1) % axes
            axes_left -= 1
            members = members_of(table, stack, level, axis)
            if not is_settled(table, members):
                low, high = lowest(members), highest(members)
                other = far_companion(table, members, stack, query, low, high)
        if other == NONE:
            return query
        one = low if has(table.columns[at(query)], low) == has(table.columns[at(query)], other) else high
        if axes > 1:  # with a single axis, both extremes are in the core from the first round
            intersect(cube, table.cubes[at(one)])


@inlined
def strike(stack: Stack, premises: Premises, level: int, cube: Array, lemma: int) -> None:
    """Strike out each query that has a literal in the cube, and keep the lemma as a premise if it struck out any.

    The lemma must have the depth of the node's children, and the node must hold the lemma's core. Sound because such a
    query leaves the whole core in one child, which then needs more queries than are left.
    """
    candidates = stack.open[at(level)]
    words = len(candidates)
    struck = ZERO
    for word in range(words):
        answered = cube[word] | cube[words + word]
        struck |= candidates[word] & answered
        candidates[word] &= ~answered
    if struck == ZERO:
        return
    depth = at(stack.registers[DEPTH] - level)
    count = premises.held[depth]
    kept = premises.cubes.shape[1] - 1
    premises.ids[depth, at(count)] = lemma
    premises.held[depth] = count + 1
    if count <= kept:
        copy(premises.cubes[depth, at(count)], cube)
    else:
        intersect(premises.cubes[depth, at(kept)], cube)


@inlined
def conclude(table: Table, stack: Stack, premises: Premises, level: int) -> int:
    """Derive the lemma of a node with no open query. Return the number of premises needed, whose ids are put first.

    Sound because the union of the premises' cores is a core of the node: each query leaves one of those cores whole.
    The cube of the union is the intersection of the premises' cubes. A premise is dropped if the others strike out
    every query without it, which keeps the core small and the lemma general.
    """
    depth = at(stack.registers[DEPTH] - level)
    cubes = premises.cubes[depth]
    ids = premises.ids[depth]
    count = premises.held[depth]
    kept = len(cubes) - 1
    words = len(table.queries)
    cube = stack.cube[at(level)]
    if count > kept:  # the later premises were merged into one row, so none is dropped
        copy(cube, cubes[0])
        for premise in range(1, kept + 1):
            intersect(cube, cubes[premise])
        return count
    # covered[p] holds the queries that the premises before p strike out, and the bits that stand for no query.
    # `later` holds the queries that the needed premises after p strike out.
    covered = premises.covered
    later = covered[at(count)]
    for word in range(words):
        covered[0, word] = ~table.queries[word]
        later[word] = ZERO
        cube[word] = cube[words + word] = FULL
    for premise in range(count - 1):
        for word in range(words):
            covered[premise + 1, word] = covered[premise, word] | cubes[premise, word] | cubes[premise, words + word]
    needed = count
    for premise in range(count - 1, -1, -1):
        others = FULL
        for word in range(words):
            others &= covered[at(premise), word] | later[word]
        if others == FULL:
            needed -= 1
            ids[at(premise)] = ids[at(needed)]
        else:
            intersect(cube, cubes[at(premise)])
            for word in range(words):
                later[word] |= cubes[at(premise), word] | cubes[at(premise), words + word]
    return needed
