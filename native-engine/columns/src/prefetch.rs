//! Software prefetching.

/// Starts to fetch an element from memory, for a use a little later.
#[inline(always)]
pub fn prefetch<T>(elements: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: this is a hint, which reads nothing and cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch(elements.as_ptr().wrapping_add(index).cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: this is a hint, which reads nothing and cannot fault.
    unsafe {
        let address = elements.as_ptr().wrapping_add(index).addr();
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}
