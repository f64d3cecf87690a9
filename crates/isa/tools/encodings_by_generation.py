"""Where each encoding keeps its opcode and its register fields: just enough to probe it."""

from collections.abc import Sequence
from dataclasses import dataclass

VGPR, SGPR = 256 + 32, 32

#: A role, and the bit patterns that put a recognisable register or number in its field.
Field = tuple[str, list[int]]


@dataclass
class Encoding:
    """One encoding of one generation."""

    name: str
    #: The bits of an instruction with each opcode and no other field set.
    opcodes: list[int]
    fields: Sequence[Field] = ()
    #: Further bits that some opcodes need. The first that LLVM accepts is used.
    variants: Sequence[int] = (0,)


def opcodes(prefix: int, shift: int, count: int, top_bit: int | None = None) -> list[int]:
    """Lists an opcode field's values. Some fields have one more bit elsewhere."""
    low = [prefix | opcode << shift for opcode in range(count)]
    return low if top_bit is None else low + [bits | 1 << top_bit for bits in low]


def field(role: str, shift: int, *values: int) -> Field:
    """Describes a field by the values to try in it: by default, register 32."""
    return role, [value << shift for value in values or (32,)]


def scalar_encodings() -> list[Encoding]:
    """The scalar ALU encodings, which no generation has changed."""
    dst, src0, src1, immediate = field("Dst", 16), field("Src0", 0), field("Src1", 8), field("Immediate", 0, 0x41)
    return [
        Encoding("Sop2", opcodes(0x8000_0000, 23, 96), [dst, src0, src1]),
        Encoding("Sopk", opcodes(0xB000_0000, 23, 29), [dst, immediate]),
        Encoding("Sop1", opcodes(0xBE80_0000, 8, 256), [dst, src0]),
        Encoding("Sopc", opcodes(0xBF00_0000, 16, 128), [src0, field("Src1", 8, 4)]),
        Encoding("Sopp", opcodes(0xBF80_0000, 16, 128), [immediate]),
    ]


def vector_encodings(generation: int) -> list[Encoding]:
    """The vector ALU encodings, and those that only graphics uses."""
    dst, src0, src1 = field("Dst", 17), field("Src0", 0, VGPR, SGPR), field("Src1", 9)
    wide = [field("Dst", 0), *(field(f"Src{i}", 32 + 9 * i, VGPR, SGPR) for i in range(3))]
    vop3 = opcodes(0xD000_0000, 16, 896) if generation == 9 else opcodes(0xD400_0000, 16, 1024)
    packed = opcodes(0xD380_0000 if generation == 9 else 0xCC00_0000, 16, 128)
    encodings = [
        Encoding("Vop1", opcodes(0x7E00_0000, 9, 256), [dst, src0]),
        Encoding("Vop2", opcodes(0, 25, 62), [dst, src0, src1]),
        Encoding("Vopc", opcodes(0x7C00_0000, 17, 256), [src0, src1]),
        Encoding("Vop3", vop3, [*wide, field("MaskDst", 8, 4)], [0, 0x7E]),
        Encoding("Vop3p", packed, wide, [0, 1 << 14 | 3 << 59]),
        Encoding("Export", [0xC400_0000 if generation == 9 else 0xF800_0000]),
    ]
    if generation < 11:
        return [*encodings, Encoding("Interpolate", opcodes(0xD400_0000 if generation == 9 else 0xC800_0000, 16, 4))]
    second = [field("Dst", 49, 16), field("Src0", 32, VGPR), field("Src1", 41)]
    return [
        *encodings,
        Encoding("Interpolate", opcodes(0xCD00_0000, 16, 128)),
        Encoding("Parameter", opcodes(0xCE00_0000, 20, 4)),
        # Probed as the second of a pair, beside v_dual_mov_b32. The first takes the same opcodes, up to 15.
        Encoding("Vopd", opcodes(0xCA00_0000, 17, 32), second),
    ]


def memory_encodings(processor: str, generation: int) -> list[Encoding]:
    """The memory encodings, each probed in the form of its atomics that returns a value."""
    smem = [field("Dst", 6, 16), field("Base", 0, 16), field("Soffset", 32 if generation == 9 else 57)]
    address, data = field("Address", 32), field("Data", 40)
    ds_shift = 17 if generation == 9 else 18
    ds_fields = [address, data, field("Data2", 48), field("Dst", 56)]
    encodings = [Encoding("Ds", opcodes(0xD800_0000, ds_shift, 256), ds_fields, [0, 1 << ds_shift - 1])]
    segments = ("Flat", "Scratch", "Global")
    if generation == 12:
        returns, vdata, vaddr, resource = 1 << 52, field("Dst", 32), field("Address", 64), field("Resource", 41)
        flat = [vdata, vaddr, field("Data", 55), field("Base", 0)]
        variants = [returns | 1 << 49, returns, returns | 124, 0, 124]
        buffer = [vdata, vaddr, resource, field("Soffset", 0)]
        return [
            *encodings,
            Encoding("Smem", opcodes(0xF400_0000, 13, 64), [*smem, field("Offset", 32)]),
            *(
                Encoding(name, opcodes(0xEC00_0000 | i << 24, 14, 256), flat, variants)
                for i, name in enumerate(segments)
            ),
            Encoding("Buffer", opcodes(0xC400_0000 | 1 << 55, 14, 256), buffer, [1 << 62, 0, 1 << 62 | returns]),
            Encoding("Image", opcodes(0xD000_0000, 14, 256), [vdata, vaddr, resource], [1 << 22, 15 << 22 | 16]),
            Encoding("Sample", opcodes(0xE440_0000, 14, 256), [vdata, vaddr, resource, field("Sampler", 55)]),
        ]
    returns, segment = (1 << 14, 16) if generation == 11 else (1 << 16, 14)
    off = {9: 127, 10: 125, 11: 124}[generation] << 48
    flat = [data, field("Dst", 56), field("Base", 48)]
    # Scratch has a bit for its VGPR address, or else takes one only when it has no SGPR address.
    use_address = 1 << 55 if generation == 11 else 1 << 13 if processor in ("942", "950") else 0
    scratch = [("Address", [32 << 32 | (0 if use_address else off)]), *flat]
    variants = [returns, returns | off, 0, off, returns | 1 << 13, 1 << 13]
    vdata, resource = field("Dst", 40), field("Resource", 48, 8)
    buffer = [address, vdata, resource, field("Soffset", 56)]
    offen = 1 << (54 if generation == 11 else 12)
    buffer_variants = [offen, offen | 1 << 14, 0, 1 << 16, 1 << 14, 1 << 15]
    typed = opcodes(0xE800_0000, 16, 8, 53) if generation == 10 else opcodes(0xE800_0000, 15, 16)
    images = opcodes(0xF000_0000, 18, 256) if generation == 11 else opcodes(0xF000_0000, 18, 128, 0)
    image = [address, vdata, resource, field("Sampler", 58 if generation == 11 else 53, 8)]
    return [
        *encodings,
        Encoding("Smem", opcodes(0xC000_0000 if generation == 9 else 0xF400_0000, 18, 256), smem),
        Encoding("Flat", opcodes(0xDC00_0000, 18, 128), [address, *flat], variants),
        Encoding("Scratch", opcodes(0xDC00_0000 | 1 << segment | use_address, 18, 128), scratch, variants),
        Encoding("Global", opcodes(0xDC00_0000 | 2 << segment, 18, 128), [address, *flat], variants),
        Encoding("Buffer", opcodes(0xE000_0000, 18, 128 if generation == 9 else 256), buffer, buffer_variants),
        Encoding("TypedBuffer", typed, buffer, [offen]),
        Encoding("Image", images, image, [0x100, 0x8F80 if generation == 11 else 0x9F00]),
    ]
