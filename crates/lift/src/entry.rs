//! The registers with which a wave starts.

use wavelift_ir::{Build, Input, IntOp, Mark, Predicate, Value};
use wavelift_isa::{Architecture, File, Generation, Register};

use crate::Kernel;
use crate::lifter::Lifter;
use crate::memory::{load_constant, scratch_descriptor};
use crate::registers::slot;

/// The bytes of code that load the arguments on firmware that does not preload them.
const PRELOAD_HEADER: u32 = 256;

fn preloaded_dwords(kernel: &Kernel) -> u32 {
    let preloads =
        matches!(kernel.target.architecture(), Architecture::Cdna2 | Architecture::Cdna3 | Architecture::Cdna4);
    if preloads { kernel.descriptor.kernarg_preload_length() } else { 0 }
}

/// The offset at which a wave starts.
pub(crate) fn first_instruction(kernel: &Kernel) -> u32 {
    let entry = u32::try_from(kernel.entry).unwrap_or(u32::MAX);
    entry.saturating_add(if preloaded_dwords(kernel) > 0 { PRELOAD_HEADER } else { 0 })
}

pub(crate) fn set_up(l: &mut Lifter) {
    let everywhere = l.bool(true);
    l.set_exec(everywhere);
    if let Some(mark) = l.mark(Mark::Undefined, &[]) {
        let undefined = l.extract(mark, 0);
        l.registers.0[slot::SGPR..].fill(undefined);
    }
    let mut sgprs = user_sgprs(l);
    sgprs.resize(l.kernel.descriptor.user_sgpr_count() as usize, l.b32(0));
    sgprs.extend(system_sgprs(l));
    // The wave's scratch offset.
    sgprs.push(l.b32(0));
    (0..).zip(sgprs).for_each(|(index, value)| l.write(Register::new(File::Sgpr, index, 1), value));
    set_up_trap_registers(l);
    set_up_work_item_ids(l);
    let live = l.input(Input::LaneLive);
    l.set_exec(live);
}

fn user_sgprs(l: &mut Lifter) -> Vec<Value> {
    let (descriptor, mut sgprs) = (l.kernel.descriptor, Vec::new());
    if descriptor.enable_sgpr_private_segment_buffer() {
        sgprs.extend(scratch_descriptor(l.wave_size).map(|word| l.b32(word)));
    }
    let pointers = [
        (descriptor.enable_sgpr_dispatch_ptr(), Input::Packet),
        (descriptor.enable_sgpr_queue_ptr(), Input::Queue),
        (descriptor.enable_sgpr_kernarg_segment_ptr(), Input::Kernarg),
        (descriptor.enable_sgpr_dispatch_id(), Input::DispatchId),
    ];
    for (_, input) in pointers.into_iter().filter(|(enabled, _)| *enabled) {
        let value = l.input(input);
        sgprs.extend([l.low(value), l.high(value)]);
    }
    // Every wave has its own private space, so its scratch starts at zero.
    if descriptor.enable_sgpr_flat_scratch_init() {
        sgprs.extend([l.b32(0); 2]);
    }
    if descriptor.enable_sgpr_private_segment_size() {
        sgprs.push(l.input(Input::PrivateSize));
    }
    for dword in 0..preloaded_dwords(l.kernel) {
        let arguments = l.input(Input::Kernarg);
        let address = l.int_imm(IntOp::Add, arguments, (4 * (descriptor.kernarg_preload_offset() + dword)).into());
        sgprs.push(load_constant(l, address));
    }
    sgprs
}

/// Those after the user SGPRs.
fn system_sgprs(l: &mut Lifter) -> Vec<Value> {
    let descriptor = l.kernel.descriptor;
    let enabled = [
        descriptor.enable_sgpr_workgroup_id_x(),
        descriptor.enable_sgpr_workgroup_id_y(),
        descriptor.enable_sgpr_workgroup_id_z(),
    ];
    let mut sgprs: Vec<_> =
        (0..3).filter(|&axis| enabled[usize::from(axis)]).map(|axis| l.input(Input::GroupId(axis))).collect();
    if descriptor.enable_sgpr_workgroup_info() {
        let (wave, count) = (l.input(Input::WaveId), l.input(Input::WaveCount));
        let is_first = l.compare_imm(Predicate::Eq, wave, 0);
        let first = l.count(is_first);
        sgprs.push(l.bit_fields(&[(count, 0), (wave, 20), (first, 31)]));
    }
    sgprs
}

fn set_up_trap_registers(l: &mut Lifter) {
    let ([x, y, z], wave) = ([0, 1, 2].map(|axis| l.input(Input::GroupId(axis))), l.input(Input::WaveId));
    let values = match l.target.architecture() {
        Architecture::Cdna3 | Architecture::Cdna4 => vec![(8, x), (9, y), (10, z), (11, wave)],
        Architecture::Rdna4 => {
            // Compilers read y without a mask when they have not asked for z.
            let has_z = l.kernel.descriptor.enable_sgpr_workgroup_id_z();
            let y_and_z = if has_z { l.bit_fields(&[(y, 0), (z, 16)]) } else { y };
            vec![(7, y_and_z), (8, l.int_imm(IntOp::Shl, wave, 25)), (9, x)]
        }
        _ => Vec::new(),
    };
    values.into_iter().for_each(|(index, value)| l.write(Register::new(File::Ttmp, index, 1), value));
}

fn set_up_work_item_ids(l: &mut Lifter) {
    let last_axis = l.kernel.descriptor.enable_vgpr_workitem_id().min(2) as u8;
    let mut ids: Vec<_> = (0..=last_axis).map(|axis| l.input(Input::LocalId(axis))).collect();
    let separate = matches!(l.target.architecture(), Architecture::Vega | Architecture::Cdna1);
    if !separate && l.target.generation() != Generation::Gfx10 {
        ids = vec![l.bit_fields(&ids.into_iter().zip([0, 10, 20]).collect::<Vec<_>>())];
    }
    (0..).zip(ids).for_each(|(index, id)| l.write(Register::new(File::Vgpr, index, 1), id));
}
