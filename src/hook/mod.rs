//! The library preloaded into guarded programs. It reports to the guard and does as it is told; it holds no policy.
//!
//! It stands alone: no std and no crates. Shells call it between `vfork` and `exec`, so nothing on that route
//! allocates or locks.

#![no_std]
#![deny(clippy::undocumented_unsafe_blocks)]
#![allow(clippy::missing_safety_doc, reason = "each export has the contract of the libc function of the same name")]

mod advance;
mod bash;
mod change;
mod client;
mod direct;
mod entries;
mod environment;
mod exec;
mod gate;
mod glob;
mod held;
mod locate;
mod open;
mod os;
mod refused;
mod sieve;
mod signal;
mod socket;
mod spawn;
mod temporary;
mod text;
mod wire;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    client::refuse_without_guard()
}

/// AddressSanitizer aborts unless it is the first library. The hook replaces no allocator, so the order is harmless.
#[unsafe(no_mangle)]
pub extern "C" fn __asan_default_options() -> *const core::ffi::c_char {
    c"verify_asan_link_order=0".as_ptr()
}

/// Defines one libc function under each of its names.
#[macro_export]
macro_rules! export {
    ($(fn $name:ident $(as $alias:ident)? ($($parameters:tt)*) -> $result:ty $body:block)+) => {$(
        $crate::export!(@define [$name $($alias)?] ($($parameters)*) -> $result $body);
    )+};
    (@define [$($name:ident)+] $parameters:tt -> $result:ty $body:block) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name $parameters -> $result $body
    )+};
}
