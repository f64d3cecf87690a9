//! Shows what the passes make of the kernels in a code object.
//!
//! `cargo run -p wavelift-opt --example show -- FILE [PART_OF_A_NAME [X,Y,Z]]`
//!
//! Each kernel gets one line of figures. Those whose name has the given part are printed in full as well. The default
//! workgroup is 256,1,1.

use std::error::Error;
use std::time::Instant;

use wavelift_codeobject::CodeObject;
use wavelift_ir::{Function, Op};
use wavelift_isa::TargetId;
use wavelift_lift::Module;

fn count(function: &Function, wanted: impl Fn(Op) -> bool) -> usize {
    function.blocks.iter().flat_map(|block| &block.insts).filter(|&&value| wanted(function[value].op)).count()
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let bytes = std::fs::read(args.next().ok_or("usage: show FILE [PART_OF_A_NAME [X,Y,Z]]")?)?;
    let part = args.next();
    let sizes = args.next().unwrap_or("256,1,1".into()).split(',').map(str::parse).collect::<Result<Vec<u32>, _>>()?;
    let shape: [u32; 3] = sizes.try_into().map_err(|_| "a workgroup has three sizes")?;

    let object = CodeObject::parse(&bytes)?;
    let module = Module::new(TargetId::from_elf_flags(object.flags(), object.version().into())?.target, &object);
    let image = object.image(0, |_| Some(0))?;
    for kernel in object.kernels().iter().filter(|kernel| part.as_ref().is_none_or(|part| kernel.name.contains(part))) {
        let mut function = module.lift(&image, &kernel.descriptor, kernel.entry_offset);
        let (lifted, mut tidied) = (count(&function, |_| true), function.clone());
        let start = Instant::now();
        wavelift_opt::tidy(&mut tidied);
        let tidy_time = start.elapsed();
        function.group_shape = Some(shape);
        wavelift_opt::optimize(&mut function);
        wavelift_opt::move_arrays(&mut function);
        let optimize_time = start.elapsed() - tidy_time;
        print!("; lifted {lifted} tidied {} optimized {}", count(&tidied, |_| true), count(&function, |_| true));
        print!(" tidy_us {} optimize_us {}", tidy_time.as_micros(), optimize_time.as_micros());
        for op in [Op::Any, Op::AnyNear, Op::Ballot, Op::LaneBit, Op::ReadLane, Op::ReadFirst, Op::AddCarry, Op::Yield]
        {
            print!(" {op} {}", count(&function, |other| other == op));
        }
        println!(" {}", kernel.name);
        if part.is_some() {
            println!("{function}");
        }
    }
    Ok(())
}
