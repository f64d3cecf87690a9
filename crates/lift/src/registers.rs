//! Reading and writing registers.

use wavelift_ir::{Build, Function, IntOp, LOCAL_APERTURE, Op, PRIVATE_APERTURE, Predicate, Type, Value};
use wavelift_isa::{Architecture, File, Operand, Register, Status, WaveSize};

use crate::fold::implies;
use crate::lifter::{Lifter, Result, Unsupported};

pub(crate) const M0: Register = Register::new(File::M0, 0, 1);

/// The places in [`Registers`]. The first two hold `Bool`s, and the others `B32`s.
pub(crate) mod slot {
    pub const EXEC: usize = 0;
    pub const SCC: usize = 1;
    /// In wave32, `exec_hi` is a register like any other.
    pub const EXEC_HI: usize = 2;
    pub const M0: usize = 3;
    pub const VCC: usize = 4;
    pub const FLAT_SCRATCH: usize = 6;
    pub const XNACK_MASK: usize = 8;
    /// Takes the writes to `null`.
    pub const NULL: usize = 10;
    /// What a branch with many targets chooses by.
    pub const SELECTOR: usize = 12;
    pub const TTMP: usize = 16;
    pub const SGPR: usize = 32;
    pub const VGPR: usize = 192;
    pub const AGPR: usize = VGPR + 256;
    pub const COUNT: usize = AGPR + 256;
}

/// The slot of each register of a range.
pub(crate) fn slots(register: Register) -> impl Iterator<Item = usize> {
    let first = usize::from(register.index);
    (first..first + usize::from(register.count)).map(move |index| match register.file {
        File::Sgpr => slot::SGPR + index,
        File::Vgpr => slot::VGPR + index,
        File::Agpr => slot::AGPR + index,
        File::Ttmp => slot::TTMP + index,
        File::Vcc => slot::VCC + index,
        File::Exec => [slot::EXEC, slot::EXEC_HI][index.min(1)],
        File::FlatScratch => slot::FLAT_SCRATCH + index,
        File::XnackMask => slot::XNACK_MASK + index,
        File::M0 => slot::M0,
        File::Null => slot::NULL,
    })
}

fn first_slot(register: Register) -> usize {
    slots(Register { count: 1, ..register }).next().expect("the range has one register")
}

/// The value in each register, by [`slot`].
#[derive(Clone)]
pub(crate) struct Registers(pub Box<[Value; slot::COUNT]>);

impl Registers {
    pub fn zeroed(function: &mut Function) -> Self {
        let mut values = Box::new([function.constant(Type::B32, 0); slot::COUNT]);
        values[..=slot::SCC].fill(function.constant(Type::Bool, 0));
        Self(values)
    }
}

impl Lifter<'_> {
    /// The active lanes.
    pub fn exec(&self) -> Value {
        self.registers.0[slot::EXEC]
    }

    pub fn set_exec(&mut self, mask: Value) {
        self.registers.0[slot::EXEC] = mask;
    }

    /// The scalar condition code, a `Bool`.
    pub fn scc(&self) -> Value {
        self.registers.0[slot::SCC]
    }

    pub fn set_scc(&mut self, condition: Value) {
        self.registers.0[slot::SCC] = condition;
    }

    pub fn m0(&self) -> Value {
        self.registers.0[slot::M0]
    }

    /// VCC, as wide as a lane mask.
    pub fn vcc(&self) -> Register {
        Register::new(File::Vcc, 0, self.wave_size.mask_registers())
    }

    /// The first register of a range, with inactive lanes right too. Cross-lane operations read this way.
    pub fn read32_all_lanes(&mut self, register: Register) -> Value {
        match register.file {
            File::Null => self.b32(0),
            File::Exec if register.index < self.wave_size.mask_registers() => {
                let bits = self.emit(Op::Ballot, &[self.exec()]);
                if register.index == 0 { self.low(bits) } else { self.high(bits) }
            }
            _ => self.registers.0[first_slot(register)],
        }
    }

    /// The first register of a range. In inactive lanes, a vector register's value is unspecified.
    pub fn read32(&mut self, register: Register) -> Value {
        let mut value = self.read32_all_lanes(register);
        let f = &self.function;
        while register.is_vector() && f[value].op == Op::Select && implies(f, self.exec(), f[value].args[0]) {
            value = f[value].args[1];
        }
        value
    }

    /// The first two registers of a range, as [`Self::read32`] reads each. A single register is extended with zeros.
    pub fn read64(&mut self, register: Register) -> Value {
        if register.file == File::Exec && register.count == 2 && self.wave_size == WaveSize::Wave64 {
            return self.emit(Op::Ballot, &[self.exec()]);
        }
        let low = self.read32(register);
        let high = if register.count > 1 { self.read32(register.slice(1, 1)) } else { self.b32(0) };
        self.pack(low, high)
    }

    /// An operand as a `B64` if `ty` has 64 bits, else as a `B32`. Parts and modifiers are the caller's to apply.
    pub fn read(&mut self, operand: Operand, ty: wavelift_isa::Type) -> Result<Value> {
        let wide = ty.bits() == 64;
        let value = match operand {
            Operand::Register(register) if wide => return Ok(self.read64(register)),
            Operand::Register(register) => return Ok(self.read32(register)),
            Operand::Constant(constant) if wide => return Ok(self.b64(constant.bits(ty))),
            Operand::Constant(constant) => return Ok(self.b32(constant.bits(ty) as u32)),
            Operand::Status(status) => self.read_status(status)?,
        };
        Ok(if wide { value } else { self.low(value) })
    }

    fn read_status(&mut self, status: Status) -> Result<Value> {
        let flag = match status {
            Status::SharedBase => return Ok(self.b64(LOCAL_APERTURE)),
            Status::SharedLimit => return Ok(self.b64(LOCAL_APERTURE | 0xffff_ffff)),
            Status::PrivateBase => return Ok(self.b64(PRIVATE_APERTURE)),
            Status::PrivateLimit => return Ok(self.b64(PRIVATE_APERTURE | 0xffff_ffff)),
            Status::PopsExitingWaveId | Status::LdsDirect => return Err(Unsupported("the operand is for graphics")),
            Status::Scc => self.scc(),
            Status::Vccz | Status::Execz => {
                let mask = if status == Status::Vccz { self.read_mask_register(self.vcc()) } else { self.exec() };
                let any = self.any(mask);
                self.not(any)
            }
        };
        let number = self.count(flag);
        Ok(self.zero_extend(number))
    }

    /// A scalar operand as a lane mask, a `Bool`.
    pub fn read_mask(&mut self, operand: Operand) -> Result<Value> {
        if let Operand::Register(register) = operand {
            return Ok(self.read_mask_register(register));
        }
        let bits = self.read(operand, wavelift_isa::Type::B64)?;
        Ok(self.emit(Op::LaneBit, &[bits]))
    }

    /// Scalar registers as a lane mask, a `Bool`.
    pub fn read_mask_register(&mut self, register: Register) -> Value {
        if (register.file, register.index) == (File::Exec, 0) {
            return self.exec();
        }
        let bits = self.read64(Register { count: register.count.min(self.wave_size.mask_registers()), ..register });
        self.emit(Op::LaneBit, &[bits])
    }

    /// Writes a `Bool` to scalar registers, one bit for each lane. Clearing inactive lanes is the caller's job.
    pub fn write_mask(&mut self, register: Register, mask: Value) {
        if (register.file, register.index) == (File::Exec, 0) {
            return self.set_exec(mask);
        }
        let bits = self.emit(Op::Ballot, &[mask]);
        let bits = if self.wave_size == WaveSize::Wave32 { self.low(bits) } else { bits };
        self.write(register, bits);
    }

    /// Writes a `B32` to the first register of a range, or a `B64` to the first two. In a vector register, inactive
    /// lanes keep their value.
    pub fn write(&mut self, register: Register, value: Value) {
        self.write_masked(register, value, self.exec());
    }

    /// As [`Self::write`], but in a vector register exactly the lanes of `mask` change, whatever EXEC is.
    pub fn write_masked(&mut self, register: Register, value: Value, mask: Value) {
        if self.function[value].ty == Type::B64 {
            if register.file == File::Exec && register.count == 2 && self.wave_size == WaveSize::Wave64 {
                let mask = self.emit(Op::LaneBit, &[value]);
                return self.set_exec(mask);
            }
            let halves = [self.low(value), self.high(value)];
            return register.dwords().zip(halves).for_each(|(dword, half)| self.write_masked(dword, half, mask));
        }
        let slot = first_slot(register);
        match register.file {
            File::Vgpr | File::Agpr => self.registers.0[slot] = self.select(mask, value, self.registers.0[slot]),
            File::Exec if register.index < self.wave_size.mask_registers() => {
                let mut halves = [self.b32(0); 2];
                if self.wave_size == WaveSize::Wave64 {
                    halves.fill(self.read32(Register::new(File::Exec, 1 - register.index, 1)));
                }
                halves[usize::from(register.index)] = value;
                let bits = self.pack(halves[0], halves[1]);
                self.registers.0[slot::EXEC] = self.emit(Op::LaneBit, &[bits]);
            }
            _ => self.registers.0[slot] = value,
        }
    }

    /// The registers from `base` on that a uniform `index` may select, each with the `Bool` that says whether it does.
    fn candidates(&mut self, base: Register, index: Value) -> Vec<(Register, Value)> {
        let unified = !matches!(self.target.architecture(), Architecture::Vega | Architecture::Cdna1);
        let block = if self.wave_size == WaveSize::Wave32 || unified && !self.target.is_rdna() { 8 } else { 4 };
        let end = match base.file {
            File::Vgpr | File::Agpr => ((self.kernel.descriptor.granulated_workitem_vgpr_count() + 1) * block).min(256),
            File::Sgpr => 106,
            _ => u32::from(base.index) + 1,
        };
        let inst = &self.function[index];
        let bound = matches!(inst.op, Op::Int(IntOp::And | IntOp::UMin)).then(|| self.as_constant(inst.args[1]));
        let steps = (0..end.saturating_sub(base.index.into()))
            .filter(|&step| Some(step.into()) <= bound.flatten().or(Some(255)));
        steps.map(|step| (base.slice(step as u8, 1), self.compare_imm(Predicate::Eq, index, step.into()))).collect()
    }

    /// Reads the register `index` (a uniform `B32`) places after `base`. Past the end, that is the file's first.
    pub fn read_indexed(&mut self, base: Register, index: Value) -> Value {
        let first = self.read32(Register::new(base.file, 0, 1));
        self.candidates(base, index).into_iter().fold(first, |others, (register, chosen)| {
            let value = self.read32(register);
            self.select(chosen, value, others)
        })
    }

    /// Writes a `B32` to the register `index` places after `base`. Past the end, nothing is written.
    pub fn write_indexed(&mut self, base: Register, index: Value, value: Value) {
        for (register, chosen) in self.candidates(base, index) {
            if self.as_constant(chosen) != Some(0) {
                let old = self.read32(register);
                let new = self.select(chosen, value, old);
                self.write(register, new);
            }
        }
    }
}
