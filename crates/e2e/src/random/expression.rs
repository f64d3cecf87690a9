//! Typed expressions, grown from templates.
//!
//! In a template, `{u32}` stands for any expression of that type, `{int}` and `{real}` for one of any integer or
//! float type, `{bool}` for a condition, `{index}` for an address pattern, and `{2..9}` for a number in that range.
//! `$T` is the type being made, `$S` its signed twin, `$W` the type in which it wraps, `$U` the unsigned type of its
//! size, and `$N` its width in bits.

use fastrand::Rng;

/// The integer types.
pub const INTEGERS: &[&str] = &["u8", "u16", "u32", "u32", "u32", "u64"];
/// The float types.
pub const REALS: &[&str] = &["f16", "f32", "f32", "f32", "f64"];
/// The two-element vector types, which become packed instructions.
pub const PAIRS: &[&str] = &["u16x2", "f16x2", "f32x2"];

const INTEGER: &[&str] = &[
    "($W){$T} + {$T}",
    "($W){$T} + {$T} + {$T}",
    "($W){$T} - {$T}",
    "($W){$T} * {$T}",
    "($W){$T} * {$T} + {$T}",
    "{$T} & {$T}",
    "{$T} | {$T}",
    "{$T} ^ {$T}",
    "{$T} & ~{$T}",
    "~({$T} ^ {$T})",
    "-($W){$T}",
    "($W){$T} << {u32} % $N",
    "{$T} >> {u32} % $N",
    "($S){$T} >> {u32} % $N",
    "(($W){$T} << {0..$N}) + {$T}",
    "(($W){$T} << {0..$N}) | {$T}",
    "({$T} >> {0..$N}) & ((($W)1 << {1..$N}) - 1)",
    "($S)(($W){$T} << {0..$N}) >> {0..$N}",
    "__builtin_rotateleft$N({$T}, {$T})",
    "__builtin_elementwise_fshr({$T}, {$T}, {$T})",
    "__builtin_bitreverse$N({$T})",
    "__builtin_popcountg({$T})",
    "__builtin_clzg({$T}, $N)",
    "__builtin_ctzg({$T}, -1)",
    "divide_$T({$T}, {$T})",
    "modulo_$T({$T}, {$T})",
    "divide_signed_$T({$T}, {$T})",
    "modulo_signed_$T({$T}, {$T})",
    "{$T} / {3..120}",
    "($S){$T} % {3..120}",
    "min({$T}, {$T})",
    "max(max({$T}, {$T}), {$T})",
    "min(($S){$T}, ($S){$T})",
    "max(min(($S){$T}, ($S){50..127}), ($S)-{0..127})",
    "add_sat({$T}, {$T})",
    "sub_sat({$T}, {$T})",
    "add_sat(($S){$T}, ($S){$T})",
    "sub_sat(($S){$T}, ($S){$T})",
    "magnitude_$T({$T})",
    "distance_$T({$T}, {$T}) + ($W){$T}",
    "choose_$T({$T}, {$T}, {$T})",
    "{bool} ? {$T} : {$T}",
    "($W){$T} + {bool}",
    "{int}",
    "(s8){u8}",
    "(s16){u16}",
    "(s32){u32}",
    "(u64){u32} * {u32} + {u64}",
    "(u64)((s64)(s32){u32} * (s32){u32}) >> (64 - $N)",
    "(unsigned __int128){$T} * {$T} >> $N",
    "({u32} & 0xffffff) * ({u32} & 0xffffff) + {u32}",
    "__builtin_bswap32({u32})",
    "({u32} & 0xff00ff) | ({u32} >> 8 & 0xff00) | {u32} << 24",
    "(u32){u8} * {u8} + (u32){u8} * {u8}",
    "(s32)within_f32({f32} * 256, -2e9f, 2e9f)",
    "(u32)within_f32({f32}, 0, 4e9f)",
    "(s64)within_f32({f32} * 0x1p30f, -9e18f, 9e18f)",
    "(s32)within_f64({f64}, -2e9f, 2e9f)",
    "(u64)within_f64({f64} * 0x1p30, 0, 18e18f)",
    "(s16)within_f16({f16}, -32000, 32000)",
    "bits_f16({f16})",
    "bits_f32({f32})",
    "bits_f64({f64})",
    "{u16x2}.y",
    "((GLOBAL const $T *)in)[{index} % (INPUT_WORDS / 2)]",
    "((const $S *)in)[{index} % (INPUT_WORDS / 2)]",
    "in[gid * {1..5} + {0..99}]",
    "fold(((GLOBAL const u32x4 *)in)[{index} % (INPUT_WORDS / 4)])",
];

const REAL: &[&str] = &[
    "{$T} + {$T}",
    "{$T} - {$T}",
    "{$T} * {$T}",
    "{$T} * {$T} + {$T}",
    "{$T} / {$T}",
    "({$T} + {$T}) * ($T)0.5",
    "-{$T}",
    "__builtin_elementwise_abs({$T})",
    "__builtin_elementwise_sqrt(__builtin_elementwise_abs({$T}))",
    "__builtin_elementwise_floor({$T})",
    "__builtin_elementwise_ceil({$T})",
    "__builtin_elementwise_trunc({$T})",
    "__builtin_elementwise_roundeven({$T})",
    "__builtin_elementwise_round({$T})",
    "least_$T({$T}, {$T})",
    "greatest_$T({$T}, {$T})",
    "least_$T(greatest_$T({$T} * {$T}, 0), 1)",
    "with_sign_$T({$T}, {$T})",
    "from_bits_$T({$U})",
    "{bool} ? {$T} : {$T}",
    "rounded(fma({f32}, {f32}, {f32}))",
    "rounded(fma((f32){f16}, (f32){f16}, -{f32}))",
    "rounded(__builtin_ldexpf({f32}, (s8){u8}))",
    "fma({f64}, {f64}, {f64})",
    "__builtin_ldexp({f64}, (s8){u8} * 9)",
    "rounded({f32})",
    "{f16}",
    "{f64}",
    "{u8}",
    "(s16){u16}",
    "(f32){u32} * 0x1p-28f",
    "(f32)(s64){u64} * 0x1p-60f",
    "(f64)(s32){u32} * 0x1p-24",
    "(f64){u64} * 0x1p-60",
    "{f16x2}.y",
    "rounded({f32x2}.x)",
    "reals[{index} % INPUT_WORDS]",
    "reals[gid + {0..99}]",
];

const INTEGER_PAIR: &[&str] = &[
    "{$T} + {$T}",
    "{$T} - {$T}.yx",
    "{$T} * {$T} + {$T}",
    "{$T} << ({$T} & 15)",
    "{$T} >> ({$T} & 15)",
    "(s16x2){$T} >> (s16x2)({$T} & 15)",
    "min({$T}, {$T}.xx)",
    "max((s16x2){$T}, (s16x2){$T})",
    "add_sat({$T}, {$T})",
    "sub_sat((s16x2){$T}, (s16x2){$T})",
    "{bool} ? {$T} : {$T}",
];

const REAL_PAIR: &[&str] =
    &["{$T} + {$T}", "{$T} - {$T}.yx", "{$T} * {$T}.yy", "-{$T} * {$T} + {$T}", "{bool} ? {$T} : {$T}"];

const CONDITION: &[&str] = &[
    "{u32} < {u32}",
    "{u64} >= {u64}",
    "{u16} > {u16}",
    "(s32){u32} <= (s32){u32}",
    "(s64){u64} < (s64){u64}",
    "(s16){u16} >= (s8){u8}",
    "{int} % 4 == {int} % 4",
    "{int} >> {0..8} & 1",
    "{f16} <= {f16}",
    "{f32} < {f32}",
    "!({f32} >= {f32})",
    "{f64} > {f64}",
    "__builtin_islessgreater({f32}, {f32})",
    "__builtin_isunordered({f64}, {f64})",
    "__builtin_isfpclass({real}, {1..256} * 4)",
    "{bool} && {bool}",
    "{bool} || {bool}",
    "{bool} != {bool}",
    "gid % 64 < {1..64}",
    "(scalar >> {0..32}) + group & 1",
];

/// Contiguous, strided, reversed, uniform and scattered: each takes another path through the address analysis.
const INDEX: &[&str] =
    &["gid + {0..99}", "gid * {2..9}", "{0..999} - gid", "gid / {2..9}", "gid ^ {1..64}", "group + {0..99}", "{u32}"];

/// A variable in scope.
pub struct Variable {
    /// Its name in C.
    pub name: String,
    /// Its type.
    pub ty: &'static str,
}

/// Grows expressions over the variables in scope.
pub struct Expressions {
    /// The one source of chance.
    pub rng: Rng,
    /// What may be read.
    pub variables: Vec<Variable>,
}

impl Expressions {
    /// One of `items`.
    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    /// Replaces the holes of `template` with expressions that nest at most `depth` deep.
    pub fn fill(&mut self, template: &str, depth: u32) -> String {
        let mut text = String::new();
        let mut rest = template;
        while let Some((before, after)) = rest.split_once('{') {
            let (hole, after) = after.split_once('}').expect("a closed hole");
            text += before;
            text += &self.hole(hole, depth);
            rest = after;
        }
        text + rest
    }

    fn hole(&mut self, hole: &str, depth: u32) -> String {
        if let Some((low, high)) = hole.split_once("..") {
            return self.rng.u32(low.parse::<u32>().expect("a number")..high.parse().expect("a number")).to_string();
        }
        let (templates, cast) = match hole {
            "bool" => (CONDITION, "_Bool"),
            "index" => (INDEX, "u32"),
            _ => {
                let ty = match hole {
                    "int" => self.pick(INTEGERS),
                    "real" => self.pick(REALS),
                    ty => ty,
                };
                return self.expression(ty, depth);
            }
        };
        let template = self.pick(templates);
        format!("(({cast})({}))", self.fill(template, depth.saturating_sub(1)))
    }

    fn expression(&mut self, ty: &str, depth: u32) -> String {
        if depth == 0 || self.rng.u32(..4) == 0 {
            return self.leaf(ty);
        }
        let template = self.pick(match ty {
            "u16x2" => INTEGER_PAIR,
            "f16x2" | "f32x2" => REAL_PAIR,
            _ if ty.starts_with('u') => INTEGER,
            _ => REAL,
        });
        let bits = &ty[1..];
        let template = (template.replace("$T", ty).replace("$N", bits))
            .replace("$S", &format!("s{bits}"))
            .replace("$U", &format!("u{bits}"))
            .replace("$W", if bits == "64" { "u64" } else { "u32" });
        format!("(({ty})({}))", self.fill(&template, depth - 1))
    }

    fn leaf(&mut self, ty: &str) -> String {
        let named: Vec<&str> = self.variables.iter().filter(|v| v.ty == ty).map(|v| v.name.as_str()).collect();
        if !named.is_empty() && self.rng.u32(..5) > 0 {
            return named[self.rng.usize(..named.len())].to_owned();
        }
        if let Some(element) = ty.strip_suffix("x2") {
            return format!("(({ty}){{{}, {}}})", self.leaf(element), self.leaf(element));
        }
        // Small values are inline constants, others are literals, and the last kinds stay in scalar registers.
        let value = match (ty.starts_with('u'), self.rng.u32(..7)) {
            (true, 0 | 1) => self.rng.i32(-17..66).to_string(),
            (true, 2) => format!("{:#x}ul", self.rng.u64(..) >> self.rng.u32(..64)),
            (true, 3) => self.fill("in[gid + {0..999}] * 0x100000001ul", 0),
            (true, 4) => "gid".into(),
            (true, _) => self.fill("(scalar + (u64)group) * in[{0..999}]", 0),
            (false, 0 | 1) => self.pick(&["0.5", "-0.5", "1", "-1", "2", "-2", "4", "-4", "0.15915494f"]).into(),
            (false, 2) => format!("{}.0f / 64", self.rng.i32(-999..999)),
            (false, 3 | 4) => self.fill("reals[gid + {0..999}]", 0),
            (false, _) => self.fill("reals[group + {0..999}]", 0),
        };
        format!("(({ty})({value}))")
    }
}
