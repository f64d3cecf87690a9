//! Checked forms of C arguments.
//!
//! The pointer wrappers can be made only from an export's parameters. So their methods are safe: each relies on the
//! caller having passed what the header asks for, and checks the one thing that can be checked, which is null.

use std::ffi::{CStr, c_char, c_void};
use std::fs::File;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::ptr::NonNull;
use std::time::Duration;

use wavelift_runtime::{Permission, QueueType, Result, Runtime, Status};

/// A parameter's type in the body of an export.
pub(crate) trait Argument {
    /// Its type in C.
    type Raw;
}

/// Converts and checks a parameter.
pub(crate) trait FromRaw<'r>: Argument + Sized {
    fn from_raw(raw: Self::Raw, runtime: &'r Runtime) -> Result<Self>;
}

/// Implements both traits from the conversion.
macro_rules! argument {
    ([$($generics:tt)*] $type:ty, |$raw:ident: $raw_type:ty, $runtime:pat_param| $conversion:expr) => {
        impl<'r, $($generics)*> $crate::argument::Argument for $type {
            type Raw = $raw_type;
        }

        impl<'r, $($generics)*> $crate::argument::FromRaw<'r> for $type {
            fn from_raw($raw: $raw_type, $runtime: &'r wavelift_runtime::Runtime) -> wavelift_runtime::Result<Self> {
                $conversion
            }
        }
    };
    ($type:ty, $($conversion:tt)*) => {
        $crate::argument::argument!([] $type, $($conversion)*);
    };
}
pub(crate) use argument;

macro_rules! unchanged {
    ($($type:ty),*) => { $(argument!($type, |raw: $type, _| Ok(raw));)* };
}
unchanged!(u16, u32, i32, u64, i64, bool);

/// A value that must be present, such as a callback.
pub(crate) fn required<T>(value: Option<T>) -> Result<T> {
    Ok(value.ok_or(Status::InvalidArgument)?)
}

/// A function pointer that is not null.
pub(crate) struct Callback<F>(pub(crate) F);
argument!([F] Callback<F>, |raw: Option<F>, _| required(raw).map(Self));

/// A callback that is shown one handle at a time.
pub(crate) type Visitor = Callback<extern "C" fn(u64, u64) -> u32>;
/// A callback that is shown an owner's handle with each of its parts.
pub(crate) type PartVisitor = Callback<extern "C" fn(u64, u64, u64) -> u32>;

/// A pointer that is not null and that the runtime only passes on.
pub(crate) struct Address(pub(crate) u64);
argument!(Address, |raw: u64, _| required((raw != 0).then_some(Self(raw))));

/// Where a result goes.
#[repr(transparent)]
pub(crate) struct Out<T>(NonNull<T>);
argument!([T] Out<T>, |raw: Option<Out<T>>, _| required(raw));
argument!([T] Option<Out<T>>, |raw: Self, _| Ok(raw));

impl<T: Copy> Out<T> {
    pub(crate) fn write(&self, value: T) -> Result<()> {
        self.write_all(&[value])
    }

    /// Writes an array, for which the header says that there is room.
    pub(crate) fn write_all(&self, values: &[T]) -> Result<()> {
        // SAFETY: see the module's comment. Bytes need no alignment.
        unsafe { self.0.cast::<u8>().as_ptr().copy_from(values.as_ptr().cast(), size_of_val(values)) };
        Ok(())
    }

    pub(crate) fn address(&self) -> u64 {
        self.0.as_ptr() as u64
    }

    /// The same place, as what the header says that the caller has filled in.
    pub(crate) fn input<U>(&self) -> In<U> {
        In(self.0.cast().as_ptr())
    }

    /// Writes as much of `value` as an older and shorter form of its type has room for.
    pub(crate) fn write_prefix(&self, value: &T, size: usize) -> Result<()> {
        // SAFETY: see the module's comment.
        unsafe { self.0.cast::<u8>().as_ptr().copy_from(std::ptr::from_ref(value).cast(), size.min(size_of::<T>())) };
        Ok(())
    }
}

/// A value or an array to read. Reading through null is an error.
#[repr(transparent)]
pub(crate) struct In<T>(*const T);
argument!([T] In<T>, |raw: Self, _| Ok(raw));

impl<T: Copy> In<T> {
    pub(crate) fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub(crate) fn read(&self) -> Result<T> {
        Ok(self.slice(1u32)?[0])
    }

    /// The first `count` elements. An empty array may be null.
    pub(crate) fn slice(&self, count: impl Into<u64>) -> Result<&[T]> {
        let count = count.into() as usize;
        if count == 0 {
            return Ok(&[]);
        }
        Status::InvalidArgument
            .unless(!self.0.is_null() && self.0.is_aligned() && count < isize::MAX as usize / size_of::<T>())?;
        // SAFETY: see the module's comment.
        Ok(unsafe { std::slice::from_raw_parts(self.0, count) })
    }

    /// An array of handles, each converted.
    pub(crate) fn each<'r, A: FromRaw<'r, Raw = T>>(&self, count: u32, runtime: &'r Runtime) -> Result<Vec<A>> {
        self.slice(count)?.iter().map(|&raw| A::from_raw(raw, runtime)).collect()
    }
}

argument!(Option<String>, |raw: *const c_char, _| {
    // SAFETY: see the module's comment.
    Ok((!raw.is_null()).then(|| unsafe { CStr::from_ptr(raw) }.to_string_lossy().into_owned()))
});
argument!(String, |raw: *const c_char, runtime| required(FromRaw::from_raw(raw, runtime)?));

/// A file that stays the client's.
pub(crate) fn borrow_file(descriptor: i32, invalid: Status) -> Result<ManuallyDrop<File>> {
    // SAFETY: asking for a descriptor's flags changes nothing.
    invalid.unless(unsafe { libc::fcntl(descriptor, libc::F_GETFD) } != -1)?;
    // SAFETY: the descriptor is open, and is never closed from here.
    Ok(ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) }))
}

// A timeout in system ticks, which are nanoseconds.
argument!(Option<Duration>, |raw: u64, _| Ok((raw != u64::MAX).then(|| Duration::from_nanos(raw))));

argument!(Permission, |raw: u32, _| {
    required([Permission::None, Permission::Read, Permission::Write, Permission::ReadWrite].get(raw as usize).copied())
});

argument!(QueueType, |raw: u32, _| {
    required([QueueType::Multi, QueueType::Single, QueueType::Cooperative].get(raw as usize).copied())
});

/// An enumerator from `FIRST` to `LAST`.
pub(crate) struct Within<const FIRST: u32, const LAST: u32>(pub(crate) u32);
argument!([const FIRST: u32, const LAST: u32] Within<FIRST, LAST>, |raw: u32, _| {
    required((FIRST..=LAST).contains(&raw).then_some(Self(raw)))
});

/// An `hsa_profile_t`.
pub(crate) type Profile = Within<0, 1>;

/// Where the value of an attribute goes. Its type depends on the attribute.
pub(crate) struct Info(NonNull<c_void>);
argument!(Info, |raw: *mut c_void, _| required(NonNull::new(raw)).map(Self));

impl Info {
    pub(crate) fn write(&self, value: impl Answer) -> Result<()> {
        Out(self.0.cast()).write_all(value.elements())
    }
}

/// What an attribute's value can be.
pub(crate) trait Answer {
    type Element: Copy;

    fn elements(&self) -> &[Self::Element];
}

macro_rules! single_answers {
    ($($type:ty),*) => {$(
        impl Answer for $type {
            type Element = Self;

            fn elements(&self) -> &[Self] {
                std::slice::from_ref(self)
            }
        }
    )*};
}
single_answers!(u8, u16, u32, i32, u64, bool);

impl<T: Copy, const N: usize> Answer for [T; N] {
    type Element = T;

    fn elements(&self) -> &[T] {
        self
    }
}

impl<T: Copy> Answer for &[T] {
    type Element = T;

    fn elements(&self) -> &[T] {
        self
    }
}

/// Just the characters, with no final NUL unless the string has one.
impl Answer for &str {
    type Element = u8;

    fn elements(&self) -> &[u8] {
        self.as_bytes()
    }
}

/// A name in a fixed array, cut to leave room for its NUL.
pub(crate) fn padded<const N: usize>(text: &str) -> [u8; N] {
    let text = &text.as_bytes()[..text.floor_char_boundary(N - 1)];
    std::array::from_fn(|index| text.get(index).copied().unwrap_or(0))
}
