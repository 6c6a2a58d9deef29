//! The memory of tasks and promises. A thread keeps a few small blocks that it has freed, since the next
//! task is usually of the same size, and the allocator takes a tenth of a short process's time.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::NonNull;

/// Blocks of under `SIZES` words are kept, at most `KEPT` of each size. A debug build keeps none,
/// so that a memory checker sees every use after a free.
const SIZES: usize = 64;
const KEPT: usize = 16;
const WORD: usize = 8;

/// One free list for each size, linked through the blocks themselves.
struct BlockCache([Cell<Option<NonNull<Spare>>>; SIZES]);

struct Spare {
    next: Option<NonNull<Spare>>,
    /// How many the list holds from here on.
    count: usize,
}

thread_local! {
    static CACHE: BlockCache = const { BlockCache([const { Cell::new(None) }; SIZES]) };
}

/// Calls `change` with this thread's free list for blocks of exactly this layout, if it has
/// one.
#[inline(always)]
fn with_list<R>(
    layout: Layout,
    change: impl FnOnce(&Cell<Option<NonNull<Spare>>>) -> Option<R>,
) -> Option<R> {
    let fits = layout.align() == WORD && layout.size() >= size_of::<Spare>();
    let index = fits.then(|| layout.size() / WORD)?;
    CACHE.try_with(|cache| change(cache.0.get(index)?)).ok()?
}

/// Returns uninitialised memory.
///
/// # Safety
///
/// The size must not be zero.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) unsafe fn allocate(layout: Layout) -> NonNull<u8> {
    let spare = with_list(layout, |list| {
        // SAFETY: a block on a list holds a `Spare`.
        list.get()
            .inspect(|spare| list.set(unsafe { spare.as_ref() }.next))
    });
    match spare {
        Some(spare) => spare.cast(),
        // SAFETY: the size is not zero.
        None => match NonNull::new(unsafe { alloc::alloc(layout) }) {
            Some(block) => block,
            None => alloc::handle_alloc_error(layout),
        },
    }
}

/// Frees the block, and drops nothing in it.
///
/// # Safety
///
/// The block must have come from `allocate(layout)`, on any thread, and must not be used again.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) unsafe fn free(block: NonNull<u8>, layout: Layout) {
    let kept = with_list(layout, |list| {
        let next = list.get();
        // SAFETY: a block on a list holds a `Spare`.
        let count = next.map_or(0, |next| unsafe { next.as_ref() }.count) + 1;
        (count <= KEPT && !cfg!(debug_assertions)).then(|| {
            // SAFETY: the block is ours, and is big enough and aligned for a `Spare`.
            unsafe { block.cast().write(Spare { next, count }) };
            list.set(Some(block.cast()));
        })
    });
    if kept.is_none() {
        // SAFETY: every block comes from the global allocator, with this layout.
        unsafe { alloc::dealloc(block.as_ptr(), layout) };
    }
}

impl Drop for BlockCache {
    fn drop(&mut self) {
        for (words, list) in self.0.iter().enumerate() {
            while let Some(spare) = list.get() {
                // SAFETY: the block holds a `Spare`, and its layout is that of its list.
                unsafe {
                    list.set(spare.as_ref().next);
                    alloc::dealloc(
                        spare.as_ptr().cast(),
                        Layout::from_size_align_unchecked(words * WORD, WORD),
                    );
                }
            }
        }
    }
}
