"""Growing the memo and the proof log under a cap on memory. This runs only while no thread is searching."""

import numpy as np

from exactaudit.bits import Array
from exactaudit.deadline import loading
from exactaudit.minimax.kernel.state import BLOCK, BLOCK_WORDS, NONE, OLDER, SHARED_LEMMAS, USED, Log, Memo

FIRST_BLOCKS = 6  # blocks for each thread in a new memo. Few, since most searches are short
SMALL_BYTES = 1 << 20  # allocations up to this size skip the cost of measuring the process's memory
HEADROOM_BYTES = 16 << 20  # the part of the cap that is left for the rest of the program
WIDE_WORDS = 8  # words of queries. In a wider table, a lemma of depth 1 is quicker to derive again than to store
ARCHIVED_WORDS = 2  # words of queries. A wider table has no archive, since a path seldom recurs in another order
FIRST_ENTRIES = 1 << 20  # the first size of a thread's archive
MOST_ENTRIES = 1 << 24  # its largest size. More entries overwrite fewer lemmas, and take more memory
# [depth] the most blocks that a node reads. Deeper lemmas take longer to derive again, and so repay a longer scan.
# Greater depths have no limit.
WINDOWS = (0, 32, 48, 512, 4096)


def spare_bytes(cap: int) -> int:
    """How much more the process may allocate under a cap on its resident memory."""
    with loading():
        import psutil

    return cap - HEADROOM_BYTES - int(psutil.Process().memory_info().rss)


def _blocks(count: int, words: int) -> dict[str, Array]:
    return {
        "lookup": np.zeros((count, 128 * words, BLOCK_WORDS), np.uint64),
        "cubes": np.empty((count, BLOCK, 2 * words), np.uint64),
        "ids": np.empty((count, BLOCK), np.int32),
        "chain": np.zeros((count, BLOCK_WORDS), np.int64),  # padded so that threads share no cache line
    }


def _dealt(blocks: Array, threads: int) -> Array:
    """Deal blocks out equally among the threads, in the layout of `Memo.free`."""
    share = len(blocks) // threads
    return np.column_stack(([share] * threads, blocks[: share * threads].reshape(threads, share)))


def first_memo(words: int, depths: int, threads: int) -> Memo:
    window = np.full(max(depths + 1, len(WINDOWS)), 1 << 30, np.int64)
    window[: len(WINDOWS)] = WINDOWS
    # Shared lemmas are read from every thread's chain, so each chain gets a share of the window, rounded up.
    window[SHARED_LEMMAS:] = -(-window[SHARED_LEMMAS:] // threads)
    if words > WIDE_WORDS:
        window[1] = 0
    count = FIRST_BLOCKS * threads
    return Memo(
        **_blocks(count, words),
        newest=np.full((threads, len(window)), NONE, np.int64),
        free=_dealt(np.arange(count), threads),
        window=window,
        archive=np.zeros((threads, 0, 2 * words + 1), np.uint64),
        filed=np.zeros((threads, BLOCK_WORDS), np.int64),
    )


def roomier_archive(memo: Memo, cap: int) -> Memo:
    """Create the archive or quadruple it, once the lemmas offered would fill an eighth of the new size."""
    threads, entries, entry_words = memo.archive.shape
    filed = int(memo.filed.max())
    wanted = max(4 * entries, FIRST_ENTRIES)
    if entry_words > 2 * ARCHIVED_WORDS + 1 or 8 * filed < wanted or wanted > MOST_ENTRIES:
        return memo
    wanted_bytes = threads * wanted * entry_words * 8
    if 2 * wanted_bytes > spare_bytes(cap):
        return memo
    if entries == 0:
        return memo._replace(archive=np.zeros((threads, wanted, entry_words), np.uint64))
    return memo._replace(archive=memo.archive.repeat(4, axis=1))


def roomier_memo(memo: Memo, cap: int) -> Memo:
    """Free the blocks that are no longer read, and grow the memo if that frees less than a quarter of it.

    Where the cap allows too little growth, the oldest blocks of the longest chains are freed too. Forgetting a lemma
    costs only time.
    """
    threads, depths = memo.newest.shape
    chains = {(thread, depth): _chain(memo, thread, depth) for thread in range(threads) for depth in range(depths)}
    in_use = sum(map(len, chains.values()))
    if in_use > _most_in_use(memo):
        memo = _grown(memo, cap)
    for _ in range(in_use - _most_in_use(memo)):
        max(chains.values(), key=len).pop()

    unused = np.ones(len(memo.chain), bool)
    for (thread, depth), chain in chains.items():
        unused[chain] = False
        if chain:
            memo.chain[chain[-1], OLDER] = NONE
        else:
            memo.newest[thread, depth] = NONE
    stale = np.flatnonzero(unused & (memo.chain[:, USED] > 0))
    memo.lookup[stale] = 0
    memo.chain[stale, USED] = 0
    return memo._replace(free=_dealt(np.flatnonzero(unused)[::-1], threads))


def _most_in_use(memo: Memo) -> int:
    """The number of blocks in use that leaves a quarter of the memo free, and one more block for each thread."""
    return 3 * len(memo.chain) // 4 - len(memo.newest)


def _grown(memo: Memo, cap: int) -> Memo:
    """The memo with three times as many blocks, or as many as the cap allows."""
    count = len(memo.chain)
    block_bytes = sum(array[0].nbytes for array in (memo.lookup, memo.cubes, memo.ids))
    wanted = 3 * count
    if wanted * block_bytes > SMALL_BYTES:  # the new arrays must fit beside the old ones, until those are copied
        wanted = min(wanted, spare_bytes(cap) // block_bytes)
    if wanted <= count:
        return memo
    grown = _blocks(wanted, memo.cubes.shape[2] // 2)
    for name, array in grown.items():
        array[:count] = getattr(memo, name)
    return memo._replace(**grown)


def _chain(memo: Memo, thread: int, depth: int) -> list[int]:
    """The blocks that are still read, newest first."""
    chain: list[int] = []
    block = int(memo.newest[thread, depth])
    while block != NONE and len(chain) < memo.window[depth]:
        chain.append(block)
        block = int(memo.chain[block, OLDER])
    return chain


def new_log(threads: int, room: int) -> Log:
    return Log(np.empty((threads, room), np.int32), np.zeros((threads, 8), np.int64))


def roomier_log(log: Log, cap: int) -> Log | None:
    """The log with twice the room, or None if the cap or the 32 bits of a record's id do not allow that."""
    wanted = 2 * log.records.nbytes
    if 2 * log.records.size >= 1 << 31 or (wanted > SMALL_BYTES and wanted > spare_bytes(cap)):
        return None
    records = np.empty((len(log.records), 2 * log.records.shape[1]), np.int32)
    records[:, : log.records.shape[1]] = log.records
    return Log(records, log.size)
