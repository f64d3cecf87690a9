//! The ways to run a lifted function.

use wavelift_interp::{Failure, Launch, run};
use wavelift_ir::Function;

/// Runs a function over buffers.
pub type Tier = fn(Function, &Launch, &mut [&mut [u8]]) -> Result<(), Failure>;

pub const TIERS: &[(&str, Tier)] = &[
    ("as lifted", |function, launch, buffers| run(&function, launch, buffers)),
    ("tidied", |mut function, launch, buffers| {
        wavelift_opt::tidy(&mut function);
        run(&function, launch, buffers)
    }),
    ("optimised", |mut function, launch, buffers| {
        function.group_shape = Some(launch.shape);
        wavelift_opt::optimize(&mut function);
        run(&function, launch, buffers)
    }),
];
