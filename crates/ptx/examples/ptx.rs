//! Writes the PTX of each kernel in a code object, with no GPU.
//!
//! `cargo run -p wavelift-ptx --example ptx -- FILE FOLDER [X,Y,Z]`. The default workgroup is 256,1,1.

use std::error::Error;
use std::path::PathBuf;

use wavelift_codeobject::CodeObject;
use wavelift_isa::TargetId;
use wavelift_ptx::abi::Launch;

fn main() -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let (file, folder) = args.next().zip(args.next().map(PathBuf::from)).ok_or("usage: ptx FILE FOLDER [X,Y,Z]")?;
    let sizes = args.next().unwrap_or("256,1,1".into()).split(',').map(str::parse).collect::<Result<Vec<u32>, _>>()?;
    let usual = Launch::usual(sizes.try_into().map_err(|_| "a workgroup has three sizes")?);
    let bytes = std::fs::read(file)?;
    let object = CodeObject::parse(&bytes)?;
    let module = wavelift_lift::Module::new(TargetId::from_elf_flags(object.flags(), object.version().into())?.target, &object);
    let image = object.image(0, |_| Some(0))?;
    std::fs::create_dir_all(&folder)?;
    for kernel in object.kernels() {
        let launch = Launch {
            local_size: kernel.descriptor.group_segment_fixed_size.next_multiple_of(16),
            private_size: kernel.descriptor.private_segment_fixed_size,
            argument_bytes: kernel.descriptor.kernarg_size,
            ..usual
        };
        let ptx = wavelift_ptx::translate(module.lift(&image, &kernel.descriptor, kernel.entry_offset), &launch);
        let name: String = kernel.name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).take(200).collect();
        println!("{name}: {} threads", ptx.interface.threads);
        std::fs::write(folder.join(name + ".ptx"), ptx.text)?;
    }
    Ok(())
}
