//! Statements, helper functions and whole kernels.
//!
//! A kernel has no race and no undefined behaviour: indices are reduced into range, loops are bounded, barriers and
//! cross-lane operations occur only where all threads arrive, and the atomics on one cell commute.

use std::ops::Range;

use super::expression::{Expressions, INTEGERS, PAIRS, REALS, Variable};

/// What every function is given, so that any expression can occur in it.
const CONTEXT: &str = "GLOBAL const u32 *in, GLOBAL const f32 *reals, u32 scalar, u32 group, u32 gid";
const PASS_CONTEXT: &str = "in, reals, scalar, group, gid";
/// Whole numbers of waves, as width and height.
const WHOLE_SHAPES: &[(u32, u32)] = &[(64, 1), (128, 1), (256, 1), (16, 8), (32, 2), (8, 24)];
/// Shapes that leave a wave partly empty, or fit one wave32.
const RAGGED_SHAPES: &[(u32, u32)] = &[(32, 1), (100, 1), (7, 11), (1, 1)];

/// A C file with the kernel `kSEED` for each seed, and the table `kernels` for the runner.
pub fn source(seeds: Range<u64>) -> String {
    let (mut text, mut table) = (String::from("#include \"random_kernel.h\"\n"), String::new());
    for seed in seeds {
        let mut generator = Generator::new(seed);
        generator.kernel();
        let Generator { text: kernel, groups, shape: (width, height), .. } = generator;
        text += &kernel;
        table += &format!("  {{\"k{seed}\", k{seed}, {groups}, {width}, {height}}},\n");
    }
    text + "\n#ifndef __AMDGCN__\nconst struct Kernel kernels[] = {\n" + &table + "  {0},\n};\n#endif\n"
}

/// Where a statement stands.
#[derive(Clone, Copy)]
struct Place {
    /// How much deeper statements may nest.
    depth: u32,
    /// Every thread of the workgroup is here, and LDS is in scope.
    converged: bool,
    /// `break` and `continue` may diverge.
    in_loop: bool,
}

struct Generator {
    seed: u64,
    expressions: Expressions,
    text: String,
    indent: usize,
    groups: u32,
    shape: (u32, u32),
    /// The first this many variables may be assigned; later ones are loop counters.
    assignable: usize,
    /// How many helper functions are defined so far.
    helpers: u32,
    in_kernel: bool,
    array_length: u32,
}

impl Generator {
    fn new(seed: u64) -> Self {
        let mut expressions = Expressions { rng: fastrand::Rng::with_seed(seed), variables: Vec::new() };
        let shapes = expressions.pick(&[WHOLE_SHAPES, WHOLE_SHAPES, WHOLE_SHAPES, RAGGED_SHAPES]);
        let (shape, array_length) = (expressions.pick(shapes), expressions.pick(&[3, 8, 16, 45]));
        let (text, groups) = (String::new(), 2);
        Self {
            seed,
            expressions,
            text,
            indent: 0,
            groups,
            shape,
            assignable: 0,
            helpers: 0,
            in_kernel: false,
            array_length,
        }
    }

    fn threads(&self) -> u32 {
        self.shape.0 * self.shape.1
    }

    fn below(&mut self, limit: u32) -> u32 {
        self.expressions.rng.u32(..limit)
    }

    /// Writes a line, with its holes filled. `<:` and `:>` stand for braces.
    fn line(&mut self, template: &str) {
        let line = self.expressions.fill(template, 2).replace("<:", "{").replace(":>", "}");
        self.indent -= usize::from(line.starts_with('}'));
        self.text += &format!("{}{line}\n", "  ".repeat(self.indent));
        self.indent += usize::from(line.ends_with('{'));
    }

    /// Declares a variable of each type, with a value that differs between threads.
    fn declare(&mut self, types: &[&'static str]) {
        for &ty in types {
            let name = format!("v{}", self.expressions.variables.len());
            let value = match ty {
                _ if PAIRS.contains(&ty) => format!("{{{ty}}}"),
                "u64" => "((GLOBAL const u64 *)in)[gid + {0..999}]".into(),
                _ if REALS.contains(&ty) => "reals[gid + {0..999}]".into(),
                _ => "in[gid + {0..999}]".into(),
            };
            self.line(&format!("{ty} {name} = {value};"));
            self.expressions.variables.push(Variable { name, ty });
        }
        self.assignable = self.expressions.variables.len();
    }

    fn random_types(&mut self, count: u32) -> Vec<&'static str> {
        let kinds = [INTEGERS, INTEGERS, INTEGERS, REALS, REALS, PAIRS];
        (0..count)
            .map(|_| self.expressions.pick(&kinds))
            .collect::<Vec<_>>()
            .iter()
            .map(|kind| self.expressions.pick(kind))
            .collect()
    }

    /// `u32 kSEED_fN(context, depth, cell, v0, v1)`, where `cell` may point into any address space.
    fn helper(&mut self) {
        let name = format!("k{}_f{}", self.seed, self.helpers);
        self.line(&format!("\nCALLED u32 {name}({CONTEXT}, u32 depth, u32 *cell, u32 v0, f32 v1) <:"));
        self.expressions.variables =
            [("v0", "u32"), ("v1", "f32")].map(|(name, ty)| Variable { name: name.into(), ty }).into();
        let types = self.random_types(1);
        self.declare(&types);
        self.line("v0 ^= *cell;");
        self.block(Place { depth: 1, converged: false, in_loop: false }, 1..3);
        if self.below(3) == 0 {
            self.line(&format!("if (depth && {{bool}}) v0 -= {name}({PASS_CONTEXT}, depth - 1, cell, {{u32}}, v1);"));
        }
        self.line("*cell += {u32};");
        self.line("return v0 + bits_f32(v1);");
        self.line(":>");
        self.helpers += 1;
    }

    fn kernel(&mut self) {
        for _ in 0..self.expressions.pick(&[0, 0, 1, 2]) {
            self.helper();
        }
        let (seed, threads, width, length) = (self.seed, self.threads(), self.shape.0, self.array_length);
        self.in_kernel = true;
        self.expressions.variables.clear();
        self.line(&format!(
            "\nKERNEL({threads}) k{seed}(GLOBAL u64 *out, GLOBAL const u32 *in, GLOBAL const f32 *reals, \
             GLOBAL u32 *counters, u32 scalar) <:"
        ));
        self.line(&format!(
            "const u32 thread = thread_id({width}), group = group_id(), gid = group * {threads} + thread;"
        ));
        self.line("out += gid * OUTPUT_WORDS;");
        self.line(&format!("SHARED u32 cells[{threads}];"));
        self.line("cells[thread] = gid;");
        let element = self.expressions.pick(INTEGERS);
        self.line(&format!("{element} array[{length}];"));
        self.line(&format!("for (u32 i = 0; i < {length}; i++) array[i] = gid * {{1..99}} + i;"));
        let count = 2 + self.below(6);
        let types = self.random_types(count);
        self.declare(&[&["u32", "f32"], &types[..]].concat());
        self.block(Place { depth: 2, converged: true, in_loop: false }, 4..9);
        for (word, Variable { name, ty }) in std::mem::take(&mut self.expressions.variables).iter().enumerate() {
            let bits = if INTEGERS.contains(ty) { String::new() } else { format!("bits_{ty}") };
            self.line(&format!("out[{word}] = {bits}({name});"));
        }
        self.line(&format!("out[10] = array[v0 % {length}] ^ (u64)cells[thread] << 32;"));
        self.line(":>");
    }

    fn block(&mut self, place: Place, statements: Range<u32>) {
        for _ in 0..self.expressions.rng.u32(statements) {
            self.statement(place);
        }
    }

    fn statement(&mut self, place: Place) {
        match self.below(20) {
            0..=4 if place.depth > 0 => self.control(place),
            5..=7 if place.converged => self.cooperation(),
            8..=10 if self.in_kernel => self.memory(),
            11 | 12 if self.helpers > 0 => self.call(),
            13..=15 if place.in_loop => {
                let jump = self.expressions.pick(&["break", "continue"]);
                self.line(&format!("if ({{bool}}) {jump};"));
            }
            13 if !self.in_kernel => self.line("if ({bool}) return {u32};"),
            _ => self.assignment(self.assignable),
        }
    }

    /// Assigns to one of the first `among` variables.
    fn assignment(&mut self, among: usize) {
        let index = self.expressions.rng.usize(..among);
        let Variable { name, ty } = &self.expressions.variables[index];
        // Mixing the old value in keeps earlier statements alive.
        let operator = if ty.starts_with('u') { ["^=", "^=", "="] } else { ["+=", "-=", "="] };
        let (name, value) = (name.clone(), format!("{{{ty}}}"));
        let (operator, value) = (self.expressions.pick(&operator), self.expressions.fill(&value, 3));
        self.text += &format!("{}{name} {operator} {value};\n", "  ".repeat(self.indent));
    }

    fn control(&mut self, place: Place) {
        let together = Place { depth: place.depth - 1, in_loop: false, ..place };
        let apart = Place { depth: place.depth - 1, converged: false, ..place };
        match self.below(8) {
            0 | 1 => {
                self.line("if ({bool}) <:");
                self.block(apart, 1..3);
                if self.expressions.rng.bool() {
                    self.line(":> else <:");
                    self.block(apart, 1..3);
                }
            }
            2 => {
                self.line("switch ({u32} % 5) <:");
                for label in ["case 0:;", "case 1: case 3:;", "default:;"] {
                    self.line(label);
                    // clang 22 loses a vector that one case leaves unchanged, so only the two first scalars change.
                    self.assignment(2);
                    if self.below(3) > 0 {
                        self.line("break;");
                    }
                }
            }
            3 => {
                self.line("if ((scalar >> {0..32}) + group & 1) <:");
                self.block(together, 1..3);
            }
            4 => self.repeat("(scalar + group) % {2..6}", together),
            _ => self.repeat("{u32} % {2..9}", Place { in_loop: true, ..apart }),
        }
        self.line(":>");
    }

    fn repeat(&mut self, count: &str, body: Place) {
        let counter = format!("i{}", body.depth);
        self.line(&format!(
            "for (u32 {counter} = 0, end{counter} = {count}; {counter} < end{counter}; {counter}++) <:"
        ));
        self.expressions.variables.push(Variable { name: counter, ty: "u32" });
        self.block(body, 1..4);
        self.expressions.variables.pop();
    }

    /// Accesses that only this thread makes, or that commute.
    fn memory(&mut self) {
        let length = self.array_length;
        let (operation, cell) = self.expressions.pick(&[("add", 0), ("xor", 4), ("max", 8), ("or", 12)]);
        let statement = match self.below(6) {
            0 | 1 => format!("array[{{u32}} % {length}] = {{int}};"),
            2 => format!("v0 += array[{{u32}} % {length}];"),
            3 => "out[11 + {u32} % 5] ^= {u64};".into(),
            4 => "cells[thread] += {u32};".into(),
            _ => format!("atomic({operation}, &counters[{cell} + {{index}} % 4], {{u32}});"),
        };
        self.line(&statement);
    }

    fn call(&mut self) {
        let [one, other] = [(); 2].map(|()| format!("k{}_f{}", self.seed, self.expressions.rng.u32(..self.helpers)));
        let function = if one == other { one } else { format!("({{bool}} ? {one} : {other})") };
        // LDS is used directly by the kernel alone, so a pointer is the only way for a helper to reach it.
        let cells: &[&str] = if self.in_kernel {
            &["&own", "(u32 *)&cells[thread]", "gid & 1 ? &own : (u32 *)&cells[thread]", "(u32 *)&out[15]"]
        } else {
            &["&own", "cell"]
        };
        let cell = self.expressions.pick(cells);
        self.line("<:");
        self.line("u32 own = {u32};");
        self.line(&format!("const u32 result = {function}({PASS_CONTEXT}, {{0..4}}, {cell}, {{u32}}, {{f32}});"));
        self.line("v0 ^= result + own;");
        self.line(":>");
    }

    /// Threads exchange values, through LDS or across the lanes of a wave.
    fn cooperation(&mut self) {
        let threads = self.threads();
        let choices = if threads.is_multiple_of(64) { 7 } else { 3 };
        let (element, operation) =
            (self.expressions.pick(INTEGERS), self.expressions.pick(&["add", "xor", "min", "and"]));
        let statements = match self.below(choices) {
            0 | 1 => vec![
                format!("SHARED {element} board[{threads} * 2];"),
                format!("board[thread] = {{int}}, board[{threads} * 2 - 1 - thread] = v0;"),
                "barrier();".into(),
                format!("v0 += board[{{index}} % ({threads} * 2)] ^ board[thread + {{0..{threads}}}];"),
                "barrier();".into(),
            ],
            2 => vec![
                "barrier();".into(),
                format!("if ({{bool}}) atomic({operation}, &cells[{{index}} % {threads}], {{u32}});"),
                "barrier();".into(),
            ],
            // Not any condition: for a ballot of `islessgreater`, clang 22 emits v_cmp_neq, which is true for NaN.
            3 => vec![format!("v0 ^= ballot({{{element}}} < {{{element}}} || {{f32}} < {{f32}}) % 0xfffffffb;")],
            4 => vec!["v0 += shuffle({u32}, thread, {index});".into()],
            5 => vec!["v0 -= read_lane({u32}, (scalar >> {0..26}) % WAVE);".into()],
            _ => vec!["v0 += rotate_row({u32}, thread, {1..16});".into()],
        };
        self.line("<:");
        statements.iter().for_each(|statement| self.line(statement));
        self.line(":>");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_depends_on_its_seed_alone() {
        let alone = source(7..8);
        let kernel = &alone[alone.find('\n').unwrap() + 1..alone.find("\n#ifndef").unwrap()];
        assert!(kernel.contains("k7(") && source(0..20).contains(kernel));
    }
}
