//! HSAIL's types and segments.

use std::fmt;

/// What the bits of a value mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Unsigned,
    Signed,
    Float,
    Bits,
    /// A handle, with its type's name.
    Opaque(&'static str),
}

/// A scalar, or `lanes` of them packed into one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    pub bits: u32,
    pub lanes: u32,
}

impl Type {
    pub const NONE: Self = Self::scalar(Class::Bits, 0);
    pub const B1: Self = Self::scalar(Class::Bits, 1);
    pub const U32: Self = Self::scalar(Class::Unsigned, 32);
    pub const U64: Self = Self::scalar(Class::Unsigned, 64);
    /// The bit of a variable's type that makes it an array.
    pub const ARRAY: u16 = 0x80;

    pub const fn scalar(class: Class, bits: u32) -> Self {
        Self { class, bits, lanes: 1 }
    }

    pub fn decode(code: u16) -> Option<Self> {
        let base = usize::from(code & 31);
        let (class, bits) = match base {
            0 => (Class::Bits, 0),
            1..=4 => (Class::Unsigned, 4 << base),
            5..=8 => (Class::Signed, 8 << (base - 5)),
            9..=11 => (Class::Float, 16 << (base - 9)),
            12 => (Class::Bits, 1),
            13..=17 => (Class::Bits, 8 << (base - 13)),
            18..=23 => (Class::Opaque(["samp", "roimg", "woimg", "rwimg", "sig32", "sig64"][base - 18]), 64),
            _ => return None,
        };
        match code >> 5 {
            0 => Some(Self::scalar(class, bits)),
            packing @ 1..=3 if (1..=11).contains(&base) && bits < 16 << packing => {
                Some(Self { class, bits, lanes: (16 << packing) / bits })
            }
            _ => None,
        }
    }

    pub fn element(self) -> Self {
        Self::scalar(self.class, self.bits)
    }

    pub fn width(self) -> u32 {
        self.bits * self.lanes
    }

    pub fn bytes(self) -> u64 {
        self.width().div_ceil(8).into()
    }

    pub fn is_signed(self) -> bool {
        self.class == Class::Signed
    }

    pub fn is_float(self) -> bool {
        self.class == Class::Float
    }

    /// Whichever of the two goes with its signedness.
    pub fn by_sign<T>(self, signed: T, unsigned: T) -> T {
        if self.is_signed() { signed } else { unsigned }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letter = match self.class {
            Class::Unsigned => 'u',
            Class::Signed => 's',
            Class::Float => 'f',
            Class::Bits => 'b',
            Class::Opaque(name) => return f.write_str(name),
        };
        write!(f, "{letter}{}", self.bits)?;
        if self.lanes > 1 { write!(f, "x{}", self.lanes) } else { Ok(()) }
    }
}

/// A part of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Segment {
    None,
    Flat,
    Global,
    Readonly,
    Kernarg,
    Group,
    Private,
    Spill,
    Arg,
}

impl Segment {
    pub fn decode(code: u8) -> Option<Self> {
        use Segment::*;
        [None, Flat, Global, Readonly, Kernarg, Group, Private, Spill, Arg].get(usize::from(code)).copied()
    }

    /// Its address space in LLVM's AMDGPU back end.
    pub fn space(self) -> u8 {
        match self {
            Self::None | Self::Flat => 0,
            Self::Global | Self::Readonly => 1,
            Self::Group => 3,
            Self::Kernarg => 4,
            Self::Private | Self::Spill | Self::Arg => 5,
        }
    }

    pub fn address_type(self) -> Type {
        if matches!(self.space(), 3 | 5) { Type::U32 } else { Type::U64 }
    }
}
