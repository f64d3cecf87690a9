//! The small library that `wavelift run` preloads beside the runtime. It does two things.
//!
//! It answers to the name `libhsa-runtime64.so`, which OpenMP and `amdgpu-arch` open at run time. The dynamic linker
//! looks among loaded libraries before any RPATH, and finds the runtime's symbols through this one's dependency on it.
//!
//! It also shows a kernel driver to the few tools that look for one before, or instead of, asking the runtime: see
//! [`driver`]. In every other program the functions below only call the C library.

mod driver;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: unsafe extern "C" fn(c_int, *const *const c_char) = on_load;

unsafe extern "C" fn on_load(count: c_int, arguments: *const *const c_char) {
    // SAFETY: glibc calls constructors with main's arguments, which live as long as the process.
    let argument = |index: c_int| (index < count).then(|| unsafe { CStr::from_ptr(*arguments.add(index as usize)) });
    driver::prepare(argument(0), argument(1));
}

/// Defines C library functions whose first argument passes through `driver::$redirect`.
macro_rules! interpose {
    ($($redirect:ident: fn $name:ident(text $(, $argument:ident: $type:ty)*) -> $result:ty;)*) => {$(
        #[doc = concat!("The C library's `", stringify!($name), "`.")]
        ///
        /// # Safety
        /// As for that function. A thread may be cancelled inside it, hence `C-unwind`.
        #[unsafe(no_mangle)]
        pub unsafe extern "C-unwind" fn $name(text: *const c_char $(, $argument: $type)*) -> $result {
            type Function = unsafe extern "C-unwind" fn(*const c_char $(, $type)*) -> $result;
            static NEXT: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
            // SAFETY: the next definition is the C library's or another wrapper's, with this signature. The caller
            // vouches for the arguments.
            unsafe {
                if NEXT.load(Ordering::Relaxed).is_null() {
                    let name = concat!(stringify!($name), "\0");
                    NEXT.store(libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()), Ordering::Relaxed);
                }
                let next = std::mem::transmute::<*mut c_void, Function>(NEXT.load(Ordering::Relaxed));
                let Some(driver) = driver::shown().filter(|_| !text.is_null()) else {
                    return next(text $(, $argument)*);
                };
                let replacement = driver.$redirect(CStr::from_ptr(text));
                next(replacement.as_deref().map_or(text, CStr::as_ptr) $(, $argument)*)
            }
        }
    )*};
}

// `open` is variadic. On Linux its optional mode travels in the register of a third fixed argument.
interpose! {
    path: fn open(text, flags: c_int, mode: libc::mode_t) -> c_int;
    path: fn open64(text, flags: c_int, mode: libc::mode_t) -> c_int;
    path: fn fopen(text, mode: *const c_char) -> *mut libc::FILE;
    path: fn fopen64(text, mode: *const c_char) -> *mut libc::FILE;
    path: fn opendir(text) -> *mut libc::DIR;
    command: fn popen(text, mode: *const c_char) -> *mut libc::FILE;
}
