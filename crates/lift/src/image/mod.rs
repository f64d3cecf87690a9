//! Image instructions. `docs/images.md` says which descriptors they take.

mod address;
mod resource;
mod sample;

use wavelift_ir::{Build, IntOp, Predicate, Value};
use wavelift_isa::{Detail, Dimension, Image, Instruction, Type};

use self::address::Address;
use self::resource::Resource;
use crate::bits::Dwords;
use crate::lifter::{Lifter, Result, Unsupported};
use crate::memory::{self, MISSING, read_dwords, write_dwords};
use crate::texel::Four;

/// The words of an instruction's name, such as `sample`, `c` and `lz`.
#[derive(Clone, Copy)]
struct Name(&'static str);

impl Name {
    fn has(self, word: &str) -> bool {
        self.0.split('_').any(|each| each == word)
    }
}

pub(crate) fn lift(l: &mut Lifter, inst: &Instruction) -> Result {
    let (name, Detail::Image(image)) = (Name(inst.op.name()), &inst.detail) else { return Err(MISSING) };
    let is_multisampled = matches!(image.dimension, Some(Dimension::D2Msaa | Dimension::D2MsaaArray));
    if is_multisampled || ["msaa", "lod", "ray", "gather4h"].iter().any(|word| name.has(word)) {
        return Err(Unsupported("it is for graphics"));
    }
    if image.tfe || image.lwe {
        return Err(Unsupported("texture fault status is not supported"));
    }
    let resource = Resource::read(l, inst, image);
    let address = Address::read(l, name, image, &resource);
    if let Some(operation) = name.0.strip_prefix("image_atomic_") {
        return atomic(l, inst, image, operation, &resource, &address);
    }
    if name.has("store") {
        return store(l, name, image, &resource, &address);
    }
    let is_raw = name.has("resinfo") || name.has("pck");
    let values = if name.has("gather4") {
        sample::gather(l, inst, image, &resource, &address)?.into()
    } else if is_raw {
        let four = if name.has("pck") { load_packed(l, name, &resource, &address) } else { resource.info(l, &address) };
        components(image).map(|component| four[component]).collect()
    } else {
        let channels = if name.has("sample") {
            sample::filter(l, inst, image, &resource, &address)?
        } else {
            let at = resource.locate_address(l, &address);
            resource.fetch(l, &at)
        };
        components(image).map(|component| resource.layout.component(l, channels, component)).collect::<Dwords>()
    };
    if image.d16 && !is_raw {
        resource.layout.write_halves(l, inst.dst.ok_or(MISSING)?.register, false, &values);
        return Ok(());
    }
    write_dwords(l, inst, &values)
}

/// Which of red, green, blue and alpha the data registers hold.
fn components(image: &Image) -> impl Iterator<Item = usize> {
    (0..4).filter(|component| image.dmask.max(1) >> component & 1 != 0)
}

/// A texel's dwords, without conversion.
fn load_packed(l: &mut Lifter, name: Name, resource: &Resource, address: &Address) -> Four {
    let at = resource.locate_address(l, address);
    let mut dwords = resource.load(l, &at);
    if name.has("sgn") {
        let bytes = l.int_imm(IntOp::UMin, resource.layout.bytes, 4);
        let unused = l.int_imm(IntOp::Mul, bytes, -8i64 as u64);
        let raised = l.shl(dwords[0], unused);
        dwords[0] = l.ashr(raised, unused);
    }
    dwords
}

fn store(l: &mut Lifter, name: Name, image: &Image, resource: &Resource, address: &Address) -> Result {
    let (data, layout, mut four) = (read_dwords(l, image.data)?, &resource.layout, [l.b32(0); 4]);
    for (index, component) in components(image).enumerate() {
        four[component] = if image.d16 { layout.widen(l, &data, index) } else { data[index] };
    }
    if !name.has("pck") {
        let channels = layout.channels(l, &four);
        four = layout.encode(l, channels);
    }
    let at = resource.locate_address(l, address);
    resource.store(l, &at, four);
    Ok(())
}

fn atomic(
    l: &mut Lifter,
    inst: &Instruction,
    image: &Image,
    operation: &str,
    resource: &Resource,
    address: &Address,
) -> Result {
    let (name, ty) = match operation {
        "smin" | "smax" => (&operation[1..], Type::I32),
        "umin" | "umax" => (&operation[1..], Type::U32),
        "fmin" | "fmax" | "fcmpswap" => (&operation[1..], Type::F32),
        "add_flt" | "min_flt" | "max_flt" => (&operation[..3], Type::F32),
        "pk_add_f16" => ("pk_add", Type::F16),
        "pk_add_bf16" => ("pk_add", Type::BF16),
        _ => (operation, Type::U32),
    };
    let data = read_dwords(l, image.data)?;
    let operands: Vec<Value> = match (name, &data[..]) {
        ("cmpswap", &[new, expected]) => vec![new, expected],
        ("cmpswap", &[a, b, c, d]) => vec![l.pack(a, b), l.pack(c, d)],
        (_, &[operand]) if name != "cmpswap" => vec![operand],
        (_, &[low, high]) if name != "pk_add" => vec![l.pack(low, high)],
        _ => return Err(Unsupported("its dmask does not fit it")),
    };
    let bytes = 4 * data.len() / operands.len();
    let differs = l.compare_imm(Predicate::Ne, resource.layout.bytes, bytes as u64);
    let misfit = l.and(differs, resource.is_bound);
    l.refuse_if(inst, &[(misfit, "the image's texels have another size")]);
    let at = resource.locate_address(l, address);
    let (mask, zero) = (at.mask, l.constant_like(operands[0], 0));
    let old = memory::apply_atomic(l, name, ty, at, &operands)?;
    let old = l.select(mask, old, zero);
    if inst.dst.is_some() { write_dwords(l, inst, &[old]) } else { Ok(()) }
}
