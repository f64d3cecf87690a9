//! Loads, stores and addresses, of segments and of images.

use super::operands::{Lowering, Offer, choose, kind_of, unsupported, wrong_operands};
use super::text::{F32, I1, I32, Kind, Value, list};
use crate::brig::{Segment, Type};
use crate::{Result, fail};

const FLAT: Kind = Kind::Pointer(0);
const TEXEL: Kind = Kind::Other("<4 x float>");

impl Lowering<'_> {
    pub fn memory(&self) -> Offer {
        let (ty, segment) = (self.inst.ty, self.inst.segment);
        let (kind, pointer) = (kind_of(ty), Kind::Pointer(segment.space()));
        // The place of each element of a vector.
        let place = |base, index: usize| {
            let align = if index == 0 { self.inst.align } else { self.inst.align.min(ty.bytes()) };
            format!("{}, align {align}", self.offset(base, I32.constant(index as u64 * ty.bytes())))
        };
        let address = match self.inst.name {
            "ld" => {
                let base = self.address(1)?;
                let load = |index| self.define(kind, format_args!("load {kind}, {}", place(base, index)));
                return self.write_vector(&(0..self.elements(0)?.len()).map(load).collect::<Vec<_>>()).map(Some);
            }
            "st" if matches!(segment, Segment::Readonly | Segment::Kernarg) => return wrong_operands(),
            "st" => {
                let base = self.address(1)?;
                for (index, value) in self.read_vector(0, ty)?.into_iter().enumerate() {
                    self.line(format_args!("store {value}, {}", place(base, index)));
                }
                return Ok(Some(()));
            }
            "ldimage" | "stimage" => return self.image().map(Some),
            "imagefence" => {
                self.line("fence syncscope(\"agent\") acq_rel");
                return Ok(Some(()));
            }
            "nullptr" => return self.write(kind.constant(if segment.address_type() == Type::U32 { -1 } else { 0 })),
            "groupbaseptr" => return self.write(I32.constant(0)),
            "segmentp" => return self.write(self.is_in_segment()?),
            "lda" => self.address(1)?,
            "ftos" => self.cast("addrspacecast", self.pointer(FLAT)?, pointer),
            "stof" => self.cast("addrspacecast", self.pointer(pointer)?, FLAT),
            "alloca" => {
                let (size, align) = (self.source(1)?, self.inst.align);
                self.define(Kind::Pointer(5), format_args!("alloca i8, {size}, align {align}, addrspace(5)"))
            }
            _ => return Ok(None),
        };
        self.write(self.cast("ptrtoint", address, kind))
    }

    fn pointer(&self, kind: Kind) -> Result<Value> {
        Ok(self.cast("inttoptr", self.read(1, self.inst.source)?, kind))
    }

    fn is_in_segment(&self) -> Result<Value> {
        let flat = self.pointer(FLAT)?;
        let [group, private] = ["amdgcn.is.shared", "amdgcn.is.private"].map(|test| self.call(I1, test, &[flat]));
        let is_inside = match self.inst.segment {
            Segment::Group => group,
            Segment::Private => private,
            Segment::Global => self.op_with("xor", self.op("or", group, private), 1),
            _ => return wrong_operands(),
        };
        // Null is in every segment.
        Ok(self.op("or", is_inside, self.compare_with("eq", self.read(1, Type::U64)?, 0)))
    }

    /// An image's handle is the address of its descriptor.
    fn image(&self) -> Result {
        let (ty, target) = (self.inst.ty, self.function.context.target);
        if !target.has_images() {
            return fail(format_args!("{} has no images", target.name()));
        } else if ty.width() != 32 {
            return unsupported();
        }
        let geometries =
            [("1d", 1), ("2d", 2), ("3d", 3), ("1darray", 2), ("2darray", 3), ("buffer", 1), ("2d", 2), ("2darray", 3)];
        let ((geometry, dimensions), coordinates) =
            (choose(&geometries, self.inst.operation)?, self.read_vector(2, Type::U32)?);
        if coordinates.len() != dimensions {
            return wrong_operands();
        }
        let handle = self.cast("inttoptr", self.read(1, Type::U64)?, Kind::Pointer(4));
        let (descriptor, coordinates) = (|kind| self.field(Kind::Other(kind), handle, 0), list(coordinates));
        let access = if self.inst.name == "ldimage" { "load" } else { "store" };
        let (name, rest) = if geometry == "buffer" {
            (format!("struct.buffer.{access}.format"), format!("{}, {coordinates}, i32 0", descriptor("<4 x i32>")))
        } else {
            (format!("image.{access}.{geometry}"), format!("i32 15, {coordinates}, {}", descriptor("<8 x i32>")))
        };
        if access == "load" {
            let texel = self.define(TEXEL, format_args!("call {TEXEL} @llvm.amdgcn.{name}({rest}, i32 0, i32 0)"));
            let channels = self.split(self.cast("bitcast", texel, Kind::Int(128)), F32);
            return self.write_vector(&channels[..self.elements(0)?.len()]);
        }
        let texel = self.cast("bitcast", self.resize(self.join(&self.read_vector(0, ty)?), 128, false), TEXEL);
        self.line(format_args!("call void @llvm.amdgcn.{name}({texel}, {rest}, i32 0, i32 0)"));
        Ok(())
    }
}
