//! A whole launch over plain buffers, on the calling thread.

use std::collections::VecDeque;

use wavelift_ir::expand::expand;
use wavelift_ir::{Function, Service, Window};

use crate::{DefaultFloatMode, Device, Failure, Inputs, Memory, Program, Progress, Span, Workgroup};

/// The sizes and arguments of a launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The number of workgroups.
    pub groups: [u32; 3],
    /// The size of each, in work-items.
    pub shape: [u32; 3],
    /// Bytes of LDS.
    pub local_size: u32,
    /// Bytes of scratch for each lane.
    pub private_size: u32,
    /// The kernel arguments that follow the buffers' addresses.
    pub scalars: Vec<u8>,
}

impl Launch {
    /// A launch along x, with 4 KiB of LDS and 256 bytes of scratch.
    pub fn linear(groups: u32, size: u32) -> Self {
        Self { groups: [groups, 1, 1], shape: [size, 1, 1], local_size: 4096, private_size: 256, scalars: Vec::new() }
    }

    /// The kernel arguments: each buffer's address, then the scalars, then zeros, since kernels read ahead.
    pub fn arguments(&self, buffers: &mut [&mut [u8]]) -> Vec<u8> {
        let addresses = buffers.iter_mut().flat_map(|buffer| (buffer.as_mut_ptr() as u64).to_le_bytes());
        addresses.chain(self.scalars.iter().copied()).chain([0; 512]).collect()
    }
}

struct Buffers(Vec<Span>);

impl Device for Buffers {
    fn lookup(&self, address: u64) -> Option<Span> {
        self.0.iter().copied().find(|span| address.wrapping_sub(span.start) < span.length)
    }

    fn service(&self, _: Service, _: u32) -> u64 {
        0
    }
}

/// Runs a function, whose kernel arguments are [`Launch::arguments`]. Any access outside the buffers fails.
///
/// Workgroups start in order, with zeroed LDS and scratch. Services answer 0. There is no packet, queue or code.
pub fn run(function: &Function, launch: &Launch, buffers: &mut [&mut [u8]]) -> Result<(), Failure> {
    let mut function = function.clone();
    expand(&mut function, |_| false);
    let program = Program::new(&function);
    let (mut arguments, mut sync_area) = (launch.arguments(buffers), [0u64; 512]);
    let span = |bytes: &mut [u8]| Span { start: bytes.as_mut_ptr() as u64, length: bytes.len() as u64, writable: true };
    let own = [span(&mut arguments), span(bytemuck::bytes_of_mut(&mut sync_area))];
    let device = Buffers(buffers.iter_mut().map(|buffer| span(buffer)).chain(own).collect());
    let addresses = wavelift_ir::LaunchInputs { kernarg: own[0].start, sync_area: own[1].start, ..Default::default() };
    let (local_size, private_size) = (launch.local_size.next_multiple_of(4), launch.private_size.next_multiple_of(4));
    let lanes = launch.shape.iter().product::<u32>().next_multiple_of(function.wave_size) as usize;
    let mut windows = vec![Window::default(); program.window_count()];
    let [x, y, z] = launch.groups;
    let mut ids = (0..z).flat_map(|z| (0..y).flat_map(move |y| (0..x).map(move |x| [x, y, z])));
    let mut resident = VecDeque::new();
    let _mode = DefaultFloatMode::enter();
    loop {
        let started = ids.next().map(|group_id| {
            let mut group = Workgroup::default();
            group.start(&program, &Inputs { launch: addresses, group_id, shape: launch.shape });
            (group, vec![0; local_size as usize], vec![0; private_size as usize * lanes])
        });
        let Some((mut group, mut local, mut private)) = started.or_else(|| resident.pop_front()) else { return Ok(()) };
        let (device, windows) = (&device, windows.as_mut_ptr());
        let memory = Memory {
            device,
            local: local.as_mut_ptr(),
            local_size,
            private: private.as_mut_ptr(),
            private_size,
            windows,
        };
        // SAFETY: all of that memory is borrowed or owned here, and has the sizes given.
        let mut advance = || unsafe { group.run(&program, memory) };
        let mut progress = advance()?;
        while progress == Progress::Paused {
            progress = advance()?;
        }
        if progress == Progress::Yielded {
            resident.push_back((group, local, private));
        }
    }
}
