//! Spreads the cells of a grid over the cores.

use std::{
    num::NonZeroUsize,
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

/// A thread costs about as much to start as a cell does to expand.
const LEAST_PER_THREAD: usize = 8;
/// That of the main thread, so that what one can parse the others can too.
const STACK_BYTES: usize = 8 << 20;

static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZeroUsize::get).min(8));

/// What `work` gives for each item, in order. The caller must do those with `None` itself, which is all of them where
/// threads would not pay.
pub fn attempt<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> Option<R> + Sync) -> Vec<Option<R>> {
    let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
    let threads = CORES.min(items.len() / LEAST_PER_THREAD);
    if threads < 2 {
        return results;
    }
    let next = AtomicUsize::new(0);
    let share = || -> Vec<(usize, Option<R>)> {
        let positions = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        positions.map_while(|position| Some((position, work(items.get(position)?)))).collect()
    };
    thread::scope(|scope| {
        let start = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, share).ok();
        let others: Vec<_> = (1..threads).filter_map(start).collect();
        let own = share();
        for (position, result) in others.into_iter().flat_map(|it| it.join().unwrap_or_default()).chain(own) {
            results[position] = result;
        }
    });
    results
}
