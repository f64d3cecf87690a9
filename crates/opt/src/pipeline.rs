//! The order of the passes, and the switches for them.

use std::sync::LazyLock;

use wavelift_ir::Function;

use crate::simplify::{self, Effort};
use crate::{
    arrays, bits, flatten, floats, hoist, idioms, induction, masks, merges, near, promote, spaces, tails, unmask,
    yields,
};

/// A pass, with the name by which it is switched off.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    /// Its name.
    pub name: &'static str,
    run: fn(&mut Function),
}

const LIGHT_SIMPLIFY: Pass = Pass { name: "simplify", run: |f| simplify::run(f, Effort::Light) };
const SIMPLIFY: Pass = Pass { name: "simplify", run: |f| simplify::run(f, Effort::Full) };
const TAILS: Pass = Pass { name: "tails", run: tails::run };
const PROMOTE: Pass = Pass { name: "promote", run: promote::run };
const MASKS: Pass = Pass { name: "masks", run: masks::run };
const UNMASK: Pass = Pass { name: "unmask", run: unmask::run };
const MERGES: Pass = Pass { name: "merges", run: merges::run };
const BITS: Pass = Pass { name: "bits", run: bits::run };
const SPACES: Pass = Pass { name: "spaces", run: spaces::run };
const IDIOMS: Pass = Pass { name: "idioms", run: idioms::run };
const FLOATS: Pass = Pass { name: "floats", run: floats::run };
const HOIST: Pass = Pass { name: "hoist", run: hoist::run };
const INDUCTION: Pass = Pass { name: "induction", run: induction::run };
const NEAR: Pass = Pass { name: "near", run: near::run };
const FLATTEN: Pass = Pass { name: "flatten", run: flatten::run };
const ARRAYS: Pass = Pass { name: "arrays", run: arrays::run };
const YIELDS: Pass = Pass { name: "yields", run: yields::run };

/// Those of the CPU's compiler, which it switches off by the same list.
const PLANNER_PASSES: [&str; 5] = ["combine", "addresses", "reorder", "join", "guess"];

impl Pass {
    /// Each pass, once.
    pub const ALL: &[Self] = &[
        SIMPLIFY, TAILS, PROMOTE, MASKS, UNMASK, MERGES, BITS, SPACES, IDIOMS, FLOATS, HOIST, INDUCTION, NEAR, FLATTEN,
        YIELDS, ARRAYS,
    ];
    /// What [`tidy`](crate::tidy) runs.
    pub const TIDY: &[Self] = &[LIGHT_SIMPLIFY, YIELDS];
    /// What [`optimize`](crate::optimize) runs. A merge that goes can make a value uniform or an address constant, and
    /// that can remove a mask, so those passes come round three times.
    #[rustfmt::skip]
    pub const OPTIMIZE: &[Self] = &[
        LIGHT_SIMPLIFY, TAILS, PROMOTE, MASKS, MERGES,
        LIGHT_SIMPLIFY, PROMOTE, MASKS, UNMASK, MERGES,
        SIMPLIFY, SPACES, PROMOTE, MASKS, MERGES, BITS,
        SIMPLIFY, IDIOMS, FLOATS, HOIST, INDUCTION,
        SIMPLIFY, NEAR, FLATTEN, SIMPLIFY, YIELDS,
    ];
    /// What [`move_arrays`](crate::move_arrays) runs.
    pub const MOVE_ARRAYS: &[Self] = &[ARRAYS];
    /// What [`simplify`](crate::simplify()) runs.
    pub const SIMPLIFY: &[Self] = &[SIMPLIFY];

    /// The pass of this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|pass| pass.name == name)
    }
}

/// How passes are run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// The passes to leave out: `WAVELIFT_PASSES_OFF`. It changes the code, so it belongs in a cache's key.
    pub off: Vec<&'static str>,
    /// The passes after which the function is printed to standard error: `WAVELIFT_PRINT_AFTER`.
    pub print_after: Vec<&'static str>,
    /// Whether the verifier runs before the first pass and after each: `WAVELIFT_VERIFY=1`.
    pub verify: bool,
}

impl Options {
    /// What the environment asks for. It is read once.
    pub fn from_env() -> &'static Self {
        static OPTIONS: LazyLock<Options> = LazyLock::new(|| Options {
            off: passes_in("WAVELIFT_PASSES_OFF"),
            print_after: passes_in("WAVELIFT_PRINT_AFTER"),
            verify: std::env::var_os("WAVELIFT_VERIFY").is_some_and(|value| value == "1"),
        });
        &OPTIONS
    }

    /// Runs passes in order.
    ///
    /// # Panics
    /// If the verifier is on and finds a fault.
    pub fn run(&self, passes: &[Pass], function: &mut Function) {
        let verify = |function: &Function, stage: &str| {
            if self.verify
                && let Err(error) = function.verify()
            {
                panic!("the IR is not valid after {stage}: {error}\n{function}");
            }
        };
        verify(function, "it was built");
        for pass in passes.iter().filter(|pass| !self.off.contains(&pass.name)) {
            (pass.run)(function);
            if self.print_after.contains(&pass.name) {
                eprintln!("; after {}\n{function}", pass.name);
            }
            verify(function, pass.name);
        }
    }
}

/// The passes that a variable lists, with commas between them. `all` stands for every one.
fn passes_in(variable: &str) -> Vec<&'static str> {
    let text = std::env::var(variable).unwrap_or_default();
    let listed: Vec<_> = text.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
    let names = Pass::ALL.iter().map(|pass| pass.name).chain(PLANNER_PASSES);
    for unknown in listed.iter().filter(|&&name| name != "all" && names.clone().all(|known| known != name)) {
        let known = names.clone().collect::<Vec<_>>().join(", ");
        eprintln!("wavelift: {variable} names {unknown:?}, which is not one of the passes: {known}");
    }
    names.filter(|name| listed.contains(name) || listed.contains(&"all")).collect()
}
