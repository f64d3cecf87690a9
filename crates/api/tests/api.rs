//! The API on real code objects.

use std::process::Command;

use wavelift::{Argument, ByValue, Device, Error, Grid, Local};

/// The code object for a source file of this crate.
fn compile(source: &str, gpu: &str) -> Vec<u8> {
    let output = tempfile::NamedTempFile::new().unwrap();
    let mut clang = Command::new("clang-22");
    clang.args(["-target", "amdgcn-amd-amdhsa", "-nogpulib", "-cl-std=CL2.0", "-O2", &format!("-mcpu={gpu}"), source]);
    assert!(clang.arg("-o").arg(output.path()).status().unwrap().success());
    std::fs::read(output).unwrap()
}

#[test]
fn saxpy_on_both_wave_sizes() {
    for gpu in ["gfx90a", "gfx1100"] {
        let device = Device::open(gpu).unwrap();
        let saxpy = device.load(&compile("examples/saxpy.cl", gpu)).unwrap().kernel("saxpy").unwrap();
        let x: Vec<f32> = (0..1000).map(|i| i as f32).collect();
        let (on_device, y) = (device.upload(&x).unwrap(), device.upload(&[1.0f32; 1000]).unwrap());
        saxpy.launch(Grid::groups([4], [256]), &[&2.0f32, &on_device, &y, &1000u32]).unwrap();
        // The launch outlives what it uses.
        drop((on_device, saxpy));
        assert_eq!(y.to_vec().unwrap(), x.iter().map(|x| 2.0 * x + 1.0).collect::<Vec<_>>());
    }
}

#[test]
fn structures_local_memory_and_hidden_arguments() {
    let device = Device::open("gfx1030").unwrap();
    let module = device.load(&compile("tests/kernels.cl", "gfx1030")).unwrap();
    let out = device.zeroed::<i64>(128).unwrap();
    let arguments: [&dyn Argument; 5] = [&1i8, &ByValue([3i64, 5]), &Local(129), &Local(1024), &out];
    module.kernel("reverse").unwrap().launch(Grid::items([128], [128]), &arguments).unwrap();
    assert_eq!(out.to_vec().unwrap(), (0..128).rev().map(|i| 1003 * i + 6).collect::<Vec<_>>());

    let out = device.zeroed::<u16>(13).unwrap();
    module.kernel("hidden").unwrap().launch(Grid::items([23, 9], [4, 2]), &[&out]).unwrap();
    assert_eq!(out.to_vec().unwrap(), [5, 0, 4, 0, 1, 0, 4, 2, 1, 3, 1, 0, 2]);
}

#[test]
fn launches_keep_their_order_and_a_fault_is_survived() {
    let device = Device::open("gfx90a").unwrap();
    let step = device.load(&compile("tests/kernels.cl", "gfx90a")).unwrap().kernel("step").unwrap();
    let (x, one) = (device.zeroed::<u32>(1).unwrap(), Grid::items([1], [1]));
    step.launch(one, &[&x, &0u32, &(1i64 << 40)]).unwrap();
    assert!(matches!(device.wait(), Err(Error::Fault(report)) if report.contains("step")));
    (0..1000u32).for_each(|y| step.launch(one, &[&x, &y, &0i64]).unwrap());
    assert_eq!(x.to_vec().unwrap(), [(0..1000).fold(0u32, |x, y| x.wrapping_mul(31).wrapping_add(y))]);
}

#[test]
fn mistakes_are_named() {
    let (device, other) = (Device::open("gfx90a").unwrap(), Device::open("gfx1030").unwrap());
    let file = compile("tests/kernels.cl", "gfx90a");
    let module = device.load(&file).unwrap();
    let (step, reverse) = (module.kernel("step").unwrap(), module.kernel("reverse").unwrap());
    let (x, foreign) = (device.zeroed::<u32>(1).unwrap(), other.zeroed::<u32>(1).unwrap());
    let (one, line) = (Grid::items([1], [1]), ByValue([0i64; 2]));
    let cases = [
        (step.launch(one, &[&x]), "step: it takes 3 arguments, not 1"),
        (step.launch(one, &[&x, &1u32, &1i32]), "argument 3 takes 8 bytes, not 4"),
        (step.launch(one, &[&x, &1f32, &1i64]), "argument 2 takes an integer, not a float"),
        (step.launch(one, &[&0u64, &1u32, &1i64]), "argument 1 takes a Buffer"),
        (step.launch(one, &[&foreign, &1u32, &1i64]), "argument 1 takes a Buffer of this device"),
        (step.launch(Grid::items([2], [2]), &[]), "1 to 1 work-items, not [2, 1, 1]"),
        (reverse.launch(Grid::items([2], [0]), &[]), "1 to 256 work-items"),
        (reverse.launch(Grid::groups([u32::MAX], [2]), &[]), "under 2^32"),
        (reverse.launch(one, &[&0u8, &line, &Local(8), &Local(65536), &x]), "65544 bytes of LDS"),
        (x.write(&[1, 2]), "the buffer has 1 items, and the slice 2"),
        (module.kernel("missing").map(drop), "none of the"),
        (other.load(&file).map(drop), "no code object for gfx1030; its targets are {\"gfx90a\"}"),
        (device.load(&file[..100]).map(drop), "at offset"),
        (Device::open("sm_90").map(drop), "unknown GPU"),
    ];
    for (result, expected) in cases {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    assert!(device.zeroed::<u64>(usize::MAX).is_err() && device.zeroed::<u8>(0).unwrap().to_vec().unwrap().is_empty());
}
