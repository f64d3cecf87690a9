//! Instructions and their operands.

use std::fmt;
use std::sync::LazyLock;

use super::container::{Entry, Sections, little_endian};
use super::{Segment, Type};
use crate::Result;

/// In the order of their numbers.
static OPCODES: LazyLock<Vec<&str>> = LazyLock::new(|| {
    "nop abs add borrow carry ceil copysign div floor fma fract mad max min mul mulhi neg rem rint sqrt sub trunc \
     mad24 mad24hi mul24 mul24hi shl shr and not or popcount xor bitextract bitinsert bitmask bitrev bitselect \
     firstbit lastbit combine expand lda mov shuffle unpackhi unpacklo pack unpack cmov class ncos nexp2 nfma nlog2 \
     nrcp nrsqrt nsin nsqrt bitalign bytealign packcvt unpackcvt lerp sad sadhi segmentp ftos stof cmp cvt ld st \
     atomic atomicnoret signal signalnoret memfence rdimage ldimage stimage imagefence queryimage querysampler cbr br \
     sbr barrier wavebarrier arrivefbar initfbar joinfbar leavefbar releasefbar waitfbar ldf activelanecount \
     activelaneid activelanemask activelanepermute call scall icall ret alloca currentworkgroupsize \
     currentworkitemflatid dim gridgroups gridsize packetcompletionsig packetid workgroupid workgroupsize \
     workitemabsid workitemflatabsid workitemflatid workitemid cleardetectexcept getdetectexcept setdetectexcept \
     addqueuewriteindex casqueuewriteindex ldqueuereadindex ldqueuewriteindex stqueuereadindex stqueuewriteindex \
     clock cuid debugtrap groupbaseptr kernargbaseptr laneid maxcuid maxwaveid nullptr waveid"
        .split(' ')
        .collect()
});
const FIRST_VENDOR_OPCODE: u16 = 0x8000;

pub const FIRST_KIND: u16 = 0x2000;
const ADDR: u16 = 0x2000;
const ATOMIC: u16 = 0x2001;
const CMP: u16 = 0x2004;
const CVT: u16 = 0x2005;
const IMAGE: u16 = 0x2006;
const LANE: u16 = 0x2007;
const MEM: u16 = 0x2008;
const MEM_FENCE: u16 = 0x2009;
const MOD: u16 = 0x200a;
const QUEUE: u16 = 0x200d;
const SEG: u16 = 0x200e;
const SEG_CVT: u16 = 0x200f;
const SIGNAL: u16 = 0x2010;
const SOURCE_TYPE: u16 = 0x2011;
pub const LAST_KIND: u16 = 0x2011;

const OPERAND_ADDRESS: u16 = 0x3000;
pub const OPERAND_ALIGN: u16 = 0x3001;
const OPERAND_CODE_LIST: u16 = 0x3002;
const OPERAND_CODE_REF: u16 = 0x3003;
pub const OPERAND_BYTES: u16 = 0x3004;
pub const OPERAND_IMAGE: u16 = 0x3006;
pub const OPERAND_AGGREGATE: u16 = 0x3007;
pub const OPERAND_SAMPLER: u16 = 0x3008;
const OPERAND_VECTOR: u16 = 0x3009;
const OPERAND_REGISTER: u16 = 0x300a;
const OPERAND_WAVESIZE: u16 = 0x300c;

/// Directives are named by their offsets in the code section.
#[derive(Clone, Debug)]
pub enum Operand {
    Register { bits: u32, number: u16 },
    Constant { value: u128, bytes: u64 },
    WaveSize,
    Vector(Vec<Operand>),
    Address { variable: Option<u32>, register: Option<Box<Operand>>, offset: u64 },
    Directives(Vec<u32>),
}

/// An instruction of any format. A field that its format lacks is zero.
#[derive(Clone, Debug)]
pub struct Instruction {
    pub offset: u32,
    pub name: &'static str,
    pub ty: Type,
    pub source: Type,
    pub operands: Vec<Operand>,
    pub segment: Segment,
    pub align: u64,
    /// `ftz` in arithmetic, and `nonull` in segment conversions.
    pub modifier: bool,
    /// The comparison, the atomic operation or the image's geometry.
    pub operation: u8,
    pub round: u8,
    pub pack: u8,
    pub order: u8,
    pub scope: u8,
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)?;
        [self.ty, self.source].iter().filter(|&&ty| ty != Type::NONE).try_for_each(|ty| write!(f, "_{ty}"))
    }
}

impl Sections<'_> {
    pub fn instruction(&self, entry: Entry) -> Result<Instruction> {
        let (kind, opcode) = (entry.kind()?, entry.u16(4)?);
        let vendor = (opcode >= FIRST_VENDOR_OPCODE).then_some("a vendor's instruction");
        // Each field, with where it is in the formats that have it.
        let field = |places: &[(u16, usize)]| match places.iter().find(|place| place.0 == kind) {
            Some(&(_, at)) => entry.u8(at),
            None => Ok(0),
        };
        let segment = field(&[(ADDR, 12), (ATOMIC, 12), (MEM, 12), (QUEUE, 12), (SEG, 12), (SEG_CVT, 14)])?;
        Ok(Instruction {
            offset: entry.offset,
            name: entry.known(OPCODES.get(usize::from(opcode)).copied().or(vendor), "opcode")?,
            ty: entry.ty(6)?,
            source: if matches!(kind, CMP | CVT | LANE | SEG_CVT | SOURCE_TYPE) { entry.ty(12)? } else { Type::NONE },
            operands: self.operands(entry, 8)?,
            segment: entry.known(Segment::decode(segment), "segment")?,
            align: if kind == MEM { entry.alignment(13)? } else { 1 },
            modifier: field(&[(CMP, 14), (CVT, 14), (MOD, 12), (SEG_CVT, 15)])? & 1 != 0,
            operation: field(&[(ATOMIC, 15), (CMP, 15), (IMAGE, 16), (SIGNAL, 15)])?,
            round: field(&[(CVT, 15), (MOD, 13)])?,
            pack: field(&[(CMP, 16), (MOD, 14)])?,
            order: field(&[(ATOMIC, 13), (MEM_FENCE, 12), (QUEUE, 13), (SIGNAL, 14)])?,
            scope: field(&[(ATOMIC, 14), (MEM_FENCE, 13)])?.max(field(&[(MEM_FENCE, 14)])?),
        })
    }

    pub fn operands(&self, owner: Entry, at: usize) -> Result<Vec<Operand>> {
        self.list(owner, at)?.map(|offset| self.operand(offset)).collect()
    }

    fn operand(&self, offset: u32) -> Result<Operand> {
        let entry = self.operands.entry(offset)?;
        let present = |offset: u32| Some(offset).filter(|&offset| offset != 0);
        Ok(match entry.kind()? {
            OPERAND_ADDRESS => Operand::Address {
                variable: present(entry.u32(4)?),
                register: present(entry.u32(8)?).map(|offset| self.scalar(offset).map(Box::new)).transpose()?,
                offset: entry.u64(12)?,
            },
            OPERAND_CODE_LIST => Operand::Directives(self.list(entry, 4)?.collect()),
            OPERAND_CODE_REF => Operand::Directives(vec![entry.u32(4)?]),
            OPERAND_VECTOR => Operand::Vector(self.list(entry, 4)?.map(|at| self.scalar(at)).collect::<Result<_>>()?),
            _ => self.scalar(offset)?,
        })
    }

    fn scalar(&self, offset: u32) -> Result<Operand> {
        let entry = self.operands.entry(offset)?;
        Ok(match entry.kind()? {
            OPERAND_REGISTER => Operand::Register {
                bits: *entry.known([1, 32, 64, 128].get(usize::from(entry.u16(4)?)), "kind of register")?,
                number: entry.u16(6)?,
            },
            OPERAND_BYTES => {
                let bytes = self.data(entry, 8)?;
                Operand::Constant { value: little_endian(bytes), bytes: bytes.len() as u64 }
            }
            OPERAND_WAVESIZE => Operand::WaveSize,
            _ => return entry.invalid("an operand of the wrong kind"),
        })
    }
}
