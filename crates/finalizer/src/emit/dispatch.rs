//! Where a work-item is in its dispatch and its wave, and operations across the wave.

use super::operands::{Lowering, Offer, wrong_operands};
use super::text::{I1, I32, I64, Kind, Value};
use crate::Result;
use crate::brig::Type;

/// Fields of the dispatch packet and of `amd_queue_t`.
const SETUP: u32 = 2;
const WORKGROUP_SIZE: u32 = 4;
const GRID_SIZE: u32 = 12;
const KERNARG_ADDRESS: u32 = 40;
const COMPLETION_SIGNAL: u32 = 56;
const MAX_CU_ID: u32 = 72;
const MAX_WAVE_ID: u32 = 76;
/// The steady counter runs at 100 MHz, and the system's timestamps count nanoseconds.
const NANOSECONDS_PER_TICK: u32 = 10;

impl Lowering<'_> {
    pub fn dispatch(&self) -> Offer {
        let axis = || self.constant(1).and_then(|axis| if axis < 3 { Ok(axis) } else { wrong_operands() });
        let queue = |at| self.field(I32, self.call(Kind::Pointer(4), "amdgcn.queue.ptr", &[]), at);
        let active = |condition| self.call(I64, "amdgcn.ballot", &[condition]);
        let value = match self.inst.name {
            "workitemid" => self.id("workitem", axis()?),
            "workgroupid" => self.id("workgroup", axis()?),
            "workitemabsid" => self.absolute_id(axis()?),
            "workgroupsize" => self.group_size(axis()?),
            "currentworkgroupsize" => self.current_group_size(axis()?),
            "gridsize" => self.grid_size(axis()?),
            "gridgroups" => {
                let last = self.op_with("sub", self.grid_size(axis()?), 1);
                self.op_with("add", self.op("udiv", last, self.group_size(axis()?)), 1)
            }
            "workitemflatid" => self.flatten(|axis| self.id("workitem", axis), Self::group_size),
            "currentworkitemflatid" => self.flatten(|axis| self.id("workitem", axis), Self::current_group_size),
            "workitemflatabsid" => self.flatten(|axis| self.absolute_id(axis), Self::grid_size),
            "dim" => self.op_with("and", self.packet(Kind::Int(16), SETUP), 3),
            "kernargbaseptr" => self.packet(I64, KERNARG_ADDRESS),
            "packetcompletionsig" => self.packet(I64, COMPLETION_SIGNAL),
            "packetid" => self.call(I64, "amdgcn.dispatch.id", &[]),
            "clock" => self.clock(),
            "maxcuid" => queue(MAX_CU_ID),
            "maxwaveid" => queue(MAX_WAVE_ID),
            "cuid" => self.hardware_id((8, 4), (10, 4)),
            "waveid" => self.hardware_id((0, 6), (0, 5)),
            "laneid" => self.lanes_before(I64.constant(-1)),
            "activelaneid" => self.active_lane_id(),
            "activelanecount" => self.apply("ctpop", &[active(self.read(1, Type::B1)?)]),
            "activelanemask" => {
                let none = I64.constant(0);
                return self.write_vector(&[active(self.read(1, Type::B1)?), none, none, none]).map(Some);
            }
            "activelanepermute" => self.permute()?,
            _ => return Ok(None),
        };
        self.write(self.resize(value, self.inst.ty.width(), false))
    }

    pub fn clock(&self) -> Value {
        self.op_with("mul", self.call(I64, "readsteadycounter", &[]), NANOSECONDS_PER_TICK)
    }

    fn packet(&self, kind: Kind, at: u32) -> Value {
        self.field(kind, self.call(Kind::Pointer(4), "amdgcn.dispatch.ptr", &[]), at)
    }

    fn id(&self, of: &str, axis: u32) -> Value {
        self.call(I32, &format!("amdgcn.{of}.id.{}", ["x", "y", "z"][axis as usize]), &[])
    }

    fn group_size(&self, axis: u32) -> Value {
        self.resize(self.packet(Kind::Int(16), WORKGROUP_SIZE + 2 * axis), 32, false)
    }

    fn grid_size(&self, axis: u32) -> Value {
        self.packet(I32, GRID_SIZE + 4 * axis)
    }

    fn group_start(&self, axis: u32) -> Value {
        self.op("mul", self.id("workgroup", axis), self.group_size(axis))
    }

    fn absolute_id(&self, axis: u32) -> Value {
        self.op("add", self.group_start(axis), self.id("workitem", axis))
    }

    fn current_group_size(&self, axis: u32) -> Value {
        self.apply("umin", &[self.group_size(axis), self.op("sub", self.grid_size(axis), self.group_start(axis))])
    }

    fn flatten(&self, id: impl Fn(u32) -> Value, size: fn(&Self, u32) -> Value) -> Value {
        let wide = |value| self.resize(value, 64, false);
        let step = |outer, axis| self.op("add", self.op("mul", outer, wide(size(self, axis))), wide(id(axis)));
        [1, 0].into_iter().fold(wide(id(2)), step)
    }

    /// A field, as offset and size, of `HW_ID`, or of RDNA's `HW_ID1`.
    fn hardware_id(&self, gcn: (u32, u32), rdna: (u32, u32)) -> Value {
        let (register, (offset, size)) = if self.function.context.target.is_rdna() { (23, rdna) } else { (4, gcn) };
        self.apply("amdgcn.s.getreg", &[I32.constant(register | offset << 6 | (size - 1) << 11)])
    }

    pub fn active_lane_id(&self) -> Value {
        self.lanes_before(self.call(I64, "amdgcn.ballot", &[I1.constant(1)]))
    }

    fn lanes_before(&self, mask: Value) -> Value {
        let halves = self.split(mask, I32);
        let low = self.apply("amdgcn.mbcnt.lo", &[halves[0], I32.constant(0)]);
        if self.wave_size() == 32 { low } else { self.apply("amdgcn.mbcnt.hi", &[halves[1], low]) }
    }

    fn permute(&self) -> Result<Value> {
        let (width, address) = (self.inst.ty.width(), self.op_with("shl", self.read(2, Type::U32)?, 2));
        let mut words = self.split(self.resize(self.source(1)?, width.max(32), false), I32);
        words.iter_mut().for_each(|word| *word = self.apply("amdgcn.ds.bpermute", &[address, *word]));
        Ok(self.select(self.read(4, Type::B1)?, self.source(3)?, self.resize(self.join(&words), width, false)))
    }
}
