"""Growing the memo and the proof log under a cap on memory. This runs only while no thread is searching."""

import numpy as np

from exactaudit.minimax.kernel.state import NONE, OLDER, USED, Log, Memo, new_memo

FIRST_BLOCKS = 4  # for each thread
SMALL_BYTES = 1 << 20  # too little to be worth asking the system
WIDE_WORDS = 8  # with more queries than this many words hold, a lemma of depth 1 is quicker found than stored
WINDOWS = (0, 4, 48, 512, 4096)  # blocks worth reading at each depth: deeper lemmas take longer to find again


def spare_bytes(cap: int) -> int:
    import psutil

    return cap - int(psutil.Process().memory_info().rss)


def first_memo(words: int, depths: int, threads: int) -> Memo:
    window = np.full(max(depths + 1, len(WINDOWS)), 1 << 30, np.int64)
    window[: len(WINDOWS)] = [-(-blocks // threads) for blocks in WINDOWS]
    window[1] *= words <= WIDE_WORDS
    return new_memo(words, FIRST_BLOCKS * threads, threads, window)


def roomier_memo(memo: Memo, cap: int) -> Memo:
    """A copy with free blocks. If the cap allows no larger one, it forgets the oldest lemmas, which only costs time."""
    threads, depths = memo.newest.shape
    chains = {(thread, depth): _chain(memo, thread, depth) for thread in range(threads) for depth in range(depths)}
    held = max(sum(len(chains[thread, depth]) for depth in range(depths)) for thread in range(threads))
    block_bytes = threads * sum(array[0].nbytes for array in (memo.lookup, memo.cubes, memo.ids))
    share = max(3 * held, FIRST_BLOCKS)
    if share * block_bytes > SMALL_BYTES:  # the next copy must fit beside this one as well
        room = (spare_bytes(cap) + len(memo.chain) // threads * block_bytes) // 2
        share = max(FIRST_BLOCKS, min(share, room // block_bytes))

    fresh = new_memo(memo.cubes.shape[2] // 2, share * threads, threads, memo.window)
    for thread in range(threads):
        own = [chains[thread, depth] for depth in range(depths)]
        while sum(map(len, own)) > share // 2:
            max(own, key=len).pop()
        for depth, chain in enumerate(own):
            for block in reversed(chain):
                target = fresh.free[thread]
                fresh.lookup[target], fresh.cubes[target] = memo.lookup[block], memo.cubes[block]
                fresh.ids[target], fresh.chain[target, USED] = memo.ids[block], memo.chain[block, USED]
                fresh.chain[target, OLDER], fresh.newest[thread, depth] = fresh.newest[thread, depth], target
                fresh.free[thread] += threads
    return fresh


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
    """None if the cap, or the 32 bits of a record's id, allow no more."""
    wanted = 2 * log.records.nbytes
    if 2 * log.records.size >= 1 << 31 or (wanted > SMALL_BYTES and wanted > spare_bytes(cap)):
        return None
    records = np.empty((len(log.records), 2 * log.records.shape[1]), np.int32)
    records[:, : log.records.shape[1]] = log.records
    return Log(records, log.size)
