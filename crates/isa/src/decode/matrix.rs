//! MFMA and SMFMAC, which give VOP3P's modifier bits other meanings.

use super::reader::Reader;
use super::vector::{PARTS, implicit_sources};
use crate::table::{Encoding, Flag, Role};
use crate::{Architecture, Detail, Instruction, Matrix, Source, Type};

/// How many registers hold A or B in each `f8f6f4` format: fp8, bf8, fp6, bf6 and fp4.
const FORMAT_REGISTERS: [u8; 5] = [8, 8, 6, 6, 4];

pub fn decode_mfma(r: &mut Reader, inst: &mut Instruction) {
    let shape = r.shape;
    let scales = (shape.encoding == Encoding::Scaled).then(|| {
        let scales = [0, 1].map(|i| Source {
            part: PARTS[(r.field(11 + i, 1) | r.field(59 + i, 1) << 1) as usize],
            ..r.operand(r.field(32 + 9 * i, 9), 1, false).into()
        });
        r.bits >>= 64;
        scales
    });
    let mut matrix = Matrix { cbsz: r.field(8, 3) as u8, abid: r.field(11, 4) as u8, blgp: r.field(61, 3) as u8 };
    for slot in shape.slots() {
        let mut count = r.count(slot);
        let accumulator_in_agprs = slot.agpr || r.bit(15);
        let (number, format, agpr) = match slot.role {
            Role::Dst => {
                inst.dst = Some(r.vector_register(r.field(0, 8), count, accumulator_in_agprs).into());
                continue;
            }
            Role::Src0 => (0, Some(matrix.cbsz), r.bit(59)),
            Role::Src1 => (1, Some(matrix.blgp), r.bit(60)),
            // A sparse instruction has its index here, and that is always in a VGPR.
            _ => (2, None, accumulator_in_agprs && !shape.has(Flag::Accumulates)),
        };
        if let Some(format) = format.filter(|_| shape.has(Flag::Formats)) {
            match FORMAT_REGISTERS.get(usize::from(format)) {
                Some(&registers) => count = registers,
                None => r.reject("a reserved matrix format"),
            }
        }
        inst.src.push(r.operand(r.field(32 + 9 * number, 9), count, agpr).into());
    }
    r.forbid_literal();
    if inst.src.iter().any(|source| source.operand.register().is_some_and(|register| !register.is_vector())) {
        r.reject("a scalar register for a matrix");
    }
    if inst.op.types()[0] == Type::F64 && r.target.architecture() != Architecture::Cdna2 {
        let neg = std::mem::take(&mut matrix.blgp);
        inst.src.iter_mut().enumerate().for_each(|(i, source)| source.neg = neg >> i & 1 != 0);
    }
    if shape.has(Flag::Formats) {
        // Here `abid` only says that the scale prefix is present.
        matrix.abid = 0;
    }
    implicit_sources(r, shape, inst);
    inst.src.extend(scales.into_iter().flatten());
    inst.detail = Detail::Matrix(matrix);
}
