//! The ways to run a lifted function.

use wavelift_interp::{Launch, run};
use wavelift_ir::Function;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    /// The interpreter, with no passes.
    Lifted,
    /// The interpreter, after the cheap passes.
    Tidied,
    /// The interpreter, after all the passes.
    Optimised,
    /// Host code. It needs `wavelift-llvm` to have been built.
    Compiled,
}

impl Tier {
    pub const ALL: [Self; 4] = [Self::Lifted, Self::Tidied, Self::Optimised, Self::Compiled];

    /// Runs a function over buffers. The error describes the fault.
    pub fn run(self, mut function: Function, launch: &Launch, buffers: &mut [&mut [u8]]) -> Result<(), String> {
        match self {
            Self::Lifted => {}
            Self::Tidied => wavelift_opt::tidy(&mut function),
            Self::Optimised => {
                function.group_shape = Some(launch.shape);
                wavelift_opt::optimize(&mut function);
            }
            Self::Compiled => {
                let outcome = wavelift_cpu::run_function(&function, wavelift_cpu::Tier::Compiled, launch, buffers);
                return outcome.map_err(|fault| format!("{:?}", fault.kind));
            }
        }
        function.verify().map_err(|error| error.to_string())?;
        run(&function, launch, buffers).map_err(|failure| format!("{:?}", failure.cause))
    }
}
