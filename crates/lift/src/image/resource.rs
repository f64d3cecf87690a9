//! Image descriptors: where a texel is, and moving it.

use wavelift_ir::{Build, IntOp, Predicate, Space, Value};
use wavelift_isa::resource::ImageType::{self, *};
use wavelift_isa::resource::{Field, ImageFields, TexelFormat};
use wavelift_isa::{Image, Instruction, Register};

use super::address::Address;
use crate::lifter::Lifter;
use crate::memory::Location;
use crate::texel::{Four, Layout};

const SIZES: &[u8] = &[4, 16, 8, 2, 1];

/// The words of an image's or a sampler's descriptor.
pub(super) struct Words([Value; 8]);

impl Words {
    pub fn read(l: &mut Lifter, registers: Register) -> Self {
        let words: Vec<Value> = registers.dwords().map(|register| l.read32(register)).collect();
        Self(l.padded(&words))
    }

    pub fn get(&self, l: &mut Lifter, Field { start, width }: Field) -> Value {
        let (word, offset) = (start as usize / 32, start % 32);
        let low = l.field(self.0[word], offset, width);
        if offset + width <= 32 {
            return low;
        }
        let high = l.field(self.0[word + 1], 0, offset + width - 32);
        l.bit_fields(&[(low, 0), (high, 32 - offset)])
    }

    pub fn is_set(&self, l: &mut Lifter, field: Field) -> Value {
        let bits = self.get(l, field);
        l.compare_imm(Predicate::Ne, bits, 0)
    }
}

/// A linear image of one level, as uniform values.
pub(super) struct Resource {
    pub layout: Layout,
    /// A descriptor of zeros is unbound: it reads as zeros, and nothing is stored.
    pub is_bound: Value,
    /// 1, 2 or 3: the number of axes, without the layers.
    pub rank: Value,
    pub is_array: Value,
    /// Whether it is an array or a volume.
    pub has_slices: Value,
    /// Texels along x, y, and z or the layers.
    pub size: [Value; 3],
    base: Value,
    /// Bytes from one row to the next, a `B64`.
    pitch: Value,
    coherent: bool,
}

impl Resource {
    /// Reads the descriptor. The wave stops if it is one that HSA cannot make.
    pub fn read(l: &mut Lifter, inst: &Instruction, image: &Image) -> Self {
        let fields = ImageFields::of(l.target);
        let words = Words::read(l, if image.r128 { image.resource.slice(0, 4) } else { image.resource });
        let [number, selects, kind] = [fields.format, ImageFields::SELECTS, ImageFields::TYPE].map(|f| words.get(l, f));
        let layout = Layout::new(l, &TexelFormat::of_images(l.target.generation()), number, selects);
        let mut is = |types: &[ImageType]| l.is_one_of(kind, types.iter().map(|&each| each as u32));
        let (is_known, has_rows, is_volume) = (is(&[D1, D2, D3, D1Array, D2Array]), is(&[D2, D3, D2Array]), is(&[D3]));
        let (is_array, has_slices) = (is(&[D1Array, D2Array]), is(&[D3, D1Array, D2Array]));

        let (is_bound, is_unknown) = (l.compare_imm(Predicate::Ne, words.0[3], 0), l.not(is_known));
        let has_no_size = l.compare_imm(Predicate::Eq, layout.bytes, 0);
        let refusals = [
            (l.and(is_bound, is_unknown), "the descriptor is not of a 1D, 2D or 3D image or of an array"),
            (l.and(is_bound, has_no_size), "the image's format is not supported"),
            (words.is_set(l, ImageFields::TILING), "the image is tiled"),
            (words.is_set(l, fields.last_level), "the image has mipmaps"),
            (words.is_set(l, fields.first_layer), "the image is a view of later layers"),
        ];
        l.refuse_if(inst, &refusals);

        let (one, always) = (l.b32(1), l.bool(true));
        let has_pitch = if fields.pitch_replaces_depth() { l.not(has_slices) } else { always };
        let counts =
            [(fields.width, always), (fields.height, has_rows), (fields.depth, has_slices), (fields.pitch, has_pitch)];
        let [width, height, depth, pitch] = counts.map(|(field, applies)| {
            let last = words.get(l, field);
            let count = l.add(last, one);
            l.select(applies, count, one)
        });
        let (row, slack) = (l.mul(width, layout.bytes), u64::from(ImageFields::ALIGNMENT - 1));
        let (padded, stated) = (l.int_imm(IntOp::Add, row, slack), l.mul(pitch, layout.bytes));
        let aligned = l.int_imm(IntOp::And, padded, !slack);
        let pitch = l.int(IntOp::UMax, stated, aligned);
        let [low, high] = ImageFields::ADDRESS.map(|field| words.get(l, field));
        let blocks = l.pack(low, high);
        let rank = [has_rows, is_volume].into_iter().fold(one, |rank, has_axis| {
            let axis = l.count(has_axis);
            l.add(rank, axis)
        });
        let (base, pitch) = (l.int_imm(IntOp::Shl, blocks, 8), l.zero_extend(pitch));
        let (size, coherent) = ([width, height, depth], image.cache.is_coherent());
        Self { layout, is_bound, rank, is_array, has_slices, size, base, pitch, coherent }
    }

    /// Where a texel is, with a mask of the active lanes in which it exists.
    pub fn locate(&self, l: &mut Lifter, position @ [x, y, z]: [Value; 3]) -> Location {
        let active = l.and(l.exec(), self.is_bound);
        let mask = position.into_iter().zip(self.size).fold(active, |mask, (coordinate, size)| {
            let is_inside = l.compare(Predicate::ULt, coordinate, size);
            l.and(mask, is_inside)
        });
        let rows_before = l.mul(z, self.size[1]);
        let [row, within] = [l.add(rows_before, y), l.mul(x, self.layout.bytes)].map(|part| l.zero_extend(part));
        let row = l.mul(row, self.pitch);
        let start = l.add(self.base, row);
        Location { coherent: self.coherent, ..Location::new(Space::Global, l.add(start, within), mask) }
    }

    /// The same for an instruction without a sampler.
    pub fn locate_address(&self, l: &mut Lifter, address: &Address) -> Location {
        let (at, exists) = (self.locate(l, address.position), l.compare_imm(Predicate::Eq, address.level, 0));
        Location { mask: l.and(at.mask, exists), ..at }
    }

    /// A texel's dwords, or zeros where there is none.
    pub fn load(&self, l: &mut Lifter, at: &Location) -> Four {
        self.layout.by_size(l, SIZES, &|l, bytes| {
            let (mut dwords, zero) = (at.load(l, bytes), l.b32(0));
            dwords.iter_mut().for_each(|dword| *dword = l.select(at.mask, *dword, zero));
            l.padded(&dwords)
        })
    }

    /// A texel's channels.
    pub fn fetch(&self, l: &mut Lifter, at: &Location) -> Four {
        let dwords = self.load(l, at);
        self.layout.decode(l, dwords)
    }

    pub fn store(&self, l: &mut Lifter, at: &Location, dwords: Four) {
        self.layout.by_size(l, SIZES, &|l, bytes| {
            at.store(l, bytes, &dwords[..usize::from(bytes).div_ceil(4)]);
            []
        });
    }

    /// The three sizes of a level, and the number of levels.
    pub fn info(&self, l: &mut Lifter, address: &Address) -> Four {
        let ([width, height, depth], zero) = (self.size, l.b32(0));
        let (is_line, is_first) =
            (l.compare_imm(Predicate::Eq, self.rank, 1), l.compare_imm(Predicate::Eq, address.level, 0));
        let exists = l.and(is_first, self.is_bound);
        let [x, y, z] = [width, l.select(is_line, depth, height), depth].map(|size| l.select(exists, size, zero));
        [x, y, z, l.count(self.is_bound)]
    }
}
