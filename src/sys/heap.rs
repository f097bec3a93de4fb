//! Tunes the allocator. At a start, page faults cost more than the work that causes them.

const LARGEST_ON_HEAP: usize = 1 << 20;

/// Has all threads share one heap, taken from the kernel in one piece and used again for large values too.
pub fn prefer_one_heap() {
    // SAFETY: these only tune the allocator.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_TOP_PAD, 1 << 20);
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGEST_ON_HEAP as i32);
    }
}

/// Where the next values will go.
pub(super) struct FreeHeap {
    start: usize,
    length: usize,
}

impl FreeHeap {
    pub fn find(wanted: usize) -> Self {
        const PAGE: usize = 4096;
        // The heap grows to make room, and stays so.
        drop(std::hint::black_box(Vec::<u8>::with_capacity(wanted.min(LARGEST_ON_HEAP / 2))));
        let probe = std::hint::black_box(Box::new([0u8; 2000]));
        let start = probe.as_ptr().addr() & !(PAGE - 1);
        // SAFETY: `sbrk(0)` only reports.
        let end = unsafe { libc::sbrk(0) }.addr();
        Self { start, length: end.saturating_sub(start).min(wanted) }
    }

    pub fn map(&self) {
        // SAFETY: the advice changes no content, and a kernel that does not know it ignores it.
        unsafe { libc::madvise(std::ptr::without_provenance_mut(self.start), self.length, libc::MADV_POPULATE_WRITE) };
    }
}

/// Maps this much of the heap's free part in one call.
pub fn map_heap(wanted: usize) {
    FreeHeap::find(wanted).map();
}

/// A long script or command takes megabytes, which the guard would otherwise hold for as long as it lives.
pub fn return_free_memory() {
    const WORTH_IT: usize = 3 << 20;
    // SAFETY: these only report on and tune the allocator.
    unsafe {
        if libc::mallinfo().arena as usize > WORTH_IT {
            libc::malloc_trim(0);
        }
    }
}
