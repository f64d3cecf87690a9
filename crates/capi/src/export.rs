//! The macros that make C functions, and what they return.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use wavelift_runtime::{Error, Result, Status, report};

/// Defines exports that need an initialised runtime, each under one or more names.
///
/// The first parameter names the runtime. The others have types that implement `FromRaw`, and are converted, and
/// so checked, from left to right. The body gives a `Result` of the return type, which implements [`Outcome`].
macro_rules! exports {
    ($(fn $($name:ident)|+ ($($parameter:tt)*) $(-> $outcome:ty)? $body:block)*) => {
        $(exports!(@names [$($name)+] ($($parameter)*) [$($outcome)?] $body);)*
    };
    (@names $names:tt $parameters:tt [] $body:block) => {
        exports!(@names $names $parameters [()] $body);
    };
    (@names [$first:ident $($alias:ident)*] $parameters:tt [$outcome:ty] $body:block) => {
        exports!(@define $first $parameters $outcome $body);
        $(exports!(@alias $alias $first $parameters $outcome);)*
    };
    (@define $name:ident ($runtime:pat $(, $parameter:ident: $type:ty)* $(,)?) $outcome:ty $body:block) => {
        export!($name($($parameter: <$type as $crate::argument::Argument>::Raw),*) -> $outcome {
            let current = $crate::process::current();
            let runtime = current.as_ref().ok_or(wavelift_runtime::Status::NotInitialized)?;
            $(let $parameter: $type = $crate::argument::FromRaw::from_raw($parameter, runtime)?;)*
            let $runtime = runtime;
            $body
        });
    };
    (@alias $alias:ident $name:ident ($runtime:pat $(, $parameter:ident: $type:ty)* $(,)?) $outcome:ty) => {
        #[unsafe(no_mangle)]
        extern "C" fn $alias(
            $($parameter: <$type as $crate::argument::Argument>::Raw),*
        ) -> <$outcome as $crate::export::Outcome>::Raw {
            $name($($parameter),*)
        }
        versioned!($alias);
    };
}

/// Defines one export with raw parameters. No panic leaves it.
macro_rules! export {
    ($name:ident($($parameter:ident: $type:ty),*) -> $outcome:ty $body:block) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name($($parameter: $type),*) -> <$outcome as $crate::export::Outcome>::Raw {
            $crate::export::guard::<$outcome>(stringify!($name), || $body)
        }
        versioned!($name);
    };
}

/// Gives a symbol of this module the version that clients of ROCr ask for.
macro_rules! versioned {
    ($name:ident) => {
        std::arch::global_asm!(concat!(".symver ", stringify!($name), ", ", stringify!($name), "@@@ROCR_1"));
    };
}

/// Writes the value of an attribute. Each arm has the header's names and numbers, which a test compares with it.
macro_rules! answer {
    ($attribute:expr => $out:ident { $($($name:ident = $code:literal)|+ => $value:expr,)* }) => {
        answer!($attribute => $out { $($($name = $code)|+ => $value,)* } else {
            Err(wavelift_runtime::Status::InvalidArgument.into())
        })
    };
    ($attribute:expr => $out:ident { $($($name:ident = $code:literal)|+ => $value:expr,)* } else $otherwise:block) => {
        match $attribute {
            $(attribute if [$($code),+].contains(&attribute) => $out.write($value),)*
            _ => $otherwise,
        }
    };
}

/// What an export can return.
pub(crate) trait Outcome: Sized {
    type Raw;

    fn into_raw(result: std::result::Result<Self, Status>) -> Self::Raw;

    /// Whether the caller learns of a failure.
    const HAS_STATUS: bool = false;
}

/// Success, or the status of the failure.
impl Outcome for () {
    type Raw = u32;
    const HAS_STATUS: bool = true;

    fn into_raw(result: std::result::Result<Self, Status>) -> u32 {
        result.err().unwrap_or(Status::Success) as u32
    }
}

/// The status that a client's callback returned, which may be any number.
pub(crate) struct Verdict(pub(crate) u32);

impl Outcome for Verdict {
    type Raw = u32;
    const HAS_STATUS: bool = true;

    fn into_raw(result: std::result::Result<Self, Status>) -> u32 {
        result.map_or_else(|status| status as u32, |verdict| verdict.0)
    }
}

/// Calls `visit` for each item until it returns something other than success.
pub(crate) fn traverse<T>(items: impl IntoIterator<Item = T>, visit: impl FnMut(T) -> u32) -> Result<Verdict> {
    Ok(Verdict(items.into_iter().map(visit).find(|&status| status != 0).unwrap_or(0)))
}

/// The result of a function that has no status. A failure gives the type's default.
pub(crate) struct Plain<T>(pub(crate) T);

impl<T: Default> Outcome for Plain<T> {
    type Raw = T;

    fn into_raw(result: std::result::Result<Self, Status>) -> T {
        result.map(|plain| plain.0).unwrap_or_default()
    }
}

/// An index, or all ones for none.
impl Outcome for Option<usize> {
    type Raw = u32;

    fn into_raw(result: std::result::Result<Self, Status>) -> u32 {
        result.ok().flatten().map_or(u32::MAX, |index| index as u32)
    }
}

/// Runs the body of the export `name`.
pub(crate) fn guard<T: Outcome>(name: &str, body: impl FnOnce() -> Result<T>) -> T::Raw {
    let result = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| Err(Status::Error.because("internal error")));
    T::into_raw(result.map_err(|error| explain(name, &error, T::HAS_STATUS)))
}

#[cold]
fn explain(name: &str, error: &Error, has_status: bool) -> Status {
    // A call with no status that fails once tends to fail in a loop. Clients make such calls as they exit, too.
    static EXPLAINED: AtomicBool = AtomicBool::new(false);
    let is_unseen = !has_status && error.status != Status::NotInitialized;
    if error.detail.is_some() || (is_unseen && !EXPLAINED.swap(true, Ordering::Relaxed)) {
        report(format_args!("{name}: {error}"));
    }
    error.status
}
