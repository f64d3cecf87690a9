//! Computes `y += a * x` with the kernel of `saxpy.cl`, whose code object is the one argument.

use wavelift::{Device, Grid};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: saxpy CODE_OBJECT")?;
    let device = Device::open("gfx90a")?;
    let saxpy = device.load(&std::fs::read(path)?)?.kernel("saxpy")?;

    let n = 1000u32;
    let x = device.upload(&(0..n).map(|i| i as f32).collect::<Vec<_>>())?;
    let y = device.upload(&vec![1.0f32; n as usize])?;

    saxpy.launch(Grid::groups([n.div_ceil(256)], [256]), &[&2.0f32, &x, &y, &n])?;
    device.wait()?;

    assert_eq!(y.to_vec()?[999], 1999.0);
    println!("saxpy ran on {}", device.name());
    Ok(())
}
