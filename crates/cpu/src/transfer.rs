//! Large copies and fills, spread over the pool.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::mapping::PAGE;
use crate::pool::{Pool, Task};
use crate::worker::Worker;

/// A smaller piece is done before another thread has woken.
const LEAST_PIECE: usize = 512 << 10;

struct Pieces<F> {
    work: F,
    bytes: usize,
    piece: usize,
    next: AtomicUsize,
}

impl<F: Fn(Range<usize>)> Pieces<F> {
    fn work(&self) {
        while let start = self.next.fetch_add(self.piece, Relaxed)
            && start < self.bytes
        {
            (self.work)(start..self.bytes.min(start + self.piece));
        }
    }
}

impl<F: Fn(Range<usize>) + Sync> Task for Pieces<F> {
    fn wants_help(&self) -> bool {
        self.next.load(Relaxed) < self.bytes
    }

    fn help(&self, _: &mut Worker, _: usize) -> bool {
        self.work();
        true
    }
}

/// Calls `work` on ranges that cover `0..bytes` and start at whole pages.
pub(crate) fn in_pieces(pool: &Pool, threads: usize, bytes: usize, work: impl Fn(Range<usize>) + Sync) {
    // As few pieces as threads, because `memcpy` keeps out of the cache only when its own piece is huge.
    let piece = bytes.div_ceil(threads).next_multiple_of(PAGE).max(LEAST_PIECE);
    let pieces = Pieces { work, bytes, piece, next: AtomicUsize::new(0) };
    pool.share(threads - 1, &pieces, |recruit| {
        if bytes >= 2 * LEAST_PIECE {
            recruit();
        }
        pieces.work();
    });
}
