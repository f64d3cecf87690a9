//! Writes the BRIG module for the HSAIL on standard input, for the finalizer's tests.
//!
//! It knows only as much HSAIL as they use, and checks nothing. A constant has its instruction's last type unless it
//! is written as `u32(1)`. The numbers come from ROCr's `Brig.h`, so that they are independent of the finalizer's.

use std::collections::HashMap;
use std::io::{Read, Write};

const HEADER: &str = "/usr/include/hsa/Brig.h";
const DATA: usize = 0;
const CODE: usize = 1;
const OPERAND: usize = 2;

/// Each format's opcodes, and its fields after the operands with their defaults. `TYPE` is the second type.
const FORMATS: [(&str, &str, &str); 14] = [
    ("ADDR", "lda", "SEGMENT=flat"),
    ("ATOMIC", "atomic atomicnoret", "SEGMENT=flat MEMORY_ORDER MEMORY_SCOPE ATOMIC 0"),
    ("BR", "br cbr sbr call scall icall barrier wavebarrier joinfbar leavefbar waitfbar arrivefbar", "WIDTH=all"),
    ("CMP", "cmp", "TYPE ftz COMPARE PACK"),
    ("CVT", "cvt", "TYPE ftz ROUND"),
    ("IMAGE", "ldimage stimage", "TYPE 3 0 GEOMETRY"),
    ("LANE", "activelanecount activelaneid activelanemask activelanepermute", "TYPE WIDTH=1"),
    ("MEM", "ld st alloca", "SEGMENT=flat 3 0 0 0"),
    ("MEM_FENCE", "memfence", "MEMORY_ORDER MEMORY_SCOPE MEMORY_SCOPE"),
    (
        "QUEUE",
        "addqueuewriteindex casqueuewriteindex ldqueuereadindex ldqueuewriteindex stqueuereadindex stqueuewriteindex",
        "SEGMENT=flat MEMORY_ORDER",
    ),
    ("SEG", "nullptr", "SEGMENT=flat"),
    ("SEG_CVT", "segmentp ftos stof", "TYPE SEGMENT nonull"),
    ("SIGNAL", "signal signalnoret", "TYPE MEMORY_ORDER ATOMIC"),
    ("SOURCE_TYPE", "popcount firstbit lastbit combine expand pack unpack class sad sadhi packcvt unpackcvt", "TYPE"),
];

/// The header's name for a modifier.
fn spelled_out(modifier: &str) -> String {
    let (stem, sat) = modifier.strip_suffix("+sat").map_or((modifier, ""), |stem| (stem, "_sat"));
    let direction = |word| match word {
        "near" => Some("near_even"),
        "zero" => Some("zero"),
        "up" => Some("plus_infinity"),
        "down" => Some("minus_infinity"),
        _ => None,
    };
    match (stem, direction(stem), stem.strip_suffix('i').and_then(direction)) {
        (_, Some(direction), _) => format!("float_{direction}"),
        (_, _, Some(direction)) => format!("integer_{direction}{sat}"),
        ("rlx", ..) => "relaxed".into(),
        ("scacq", ..) => "sc_acquire".into(),
        ("screl", ..) => "sc_release".into(),
        ("scar", ..) => "sc_acquire_release".into(),
        ("wg", ..) => "workgroup".into(),
        _ => modifier.replace("+sat", "sat").replace('+', "_"),
    }
}

/// Little-endian fields, each with its size.
fn fields(fields: &[(u64, usize)]) -> Vec<u8> {
    fields.iter().flat_map(|&(value, size)| value.to_le_bytes().into_iter().take(size)).collect()
}

fn number(text: &str) -> u64 {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).expect(text),
        None => text.parse::<i64>().expect(text) as u64,
    }
}

fn bytes_of_type(name: &str) -> usize {
    name[1..].split('x').map(|factor| factor.parse().unwrap_or(64)).product::<usize>().div_ceil(8)
}

#[derive(Default)]
struct Writer<'a> {
    constants: HashMap<String, u64>,
    tokens: &'a [&'a str],
    sections: [Vec<u8>; 3],
    /// The latest directive of each name. A second pass knows the labels from the first.
    names: HashMap<String, u64>,
    routine: &'a str,
}

impl<'a> Writer<'a> {
    fn find(&self, family: &str, name: &str) -> Option<u64> {
        self.constants.get(&format!("BRIG_{family}_{}", name.to_uppercase())).copied()
    }

    fn get(&self, family: &str, name: &str) -> u64 {
        self.find(family, name).unwrap_or_else(|| panic!("no {family} {name}"))
    }

    fn ty(&self, name: &str) -> Option<u64> {
        let Some((element, _)) = name.split_once('x') else { return self.find("TYPE", name) };
        Some(self.find("TYPE", element)? | self.get("TYPE_PACK", &(bytes_of_type(name) * 8).to_string()))
    }

    fn next(&mut self) -> &'a str {
        self.tokens.split_off_first().expect("more text")
    }

    fn eat(&mut self, token: &str) -> bool {
        self.tokens.first() == Some(&token) && !self.next().is_empty()
    }

    /// Items up to `end`.
    fn list<T>(&mut self, end: &str, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        std::iter::from_fn(|| (!self.eat(end)).then(|| item(self))).collect()
    }

    fn append(&mut self, section: usize, bytes: &[u8]) -> u64 {
        let start = self.sections[section].len();
        self.sections[section].extend(bytes);
        self.sections[section].resize(start + bytes.len().next_multiple_of(4), 0);
        start as u64
    }

    fn data(&mut self, bytes: &[u8]) -> u64 {
        self.append(DATA, &[&fields(&[(bytes.len() as u64, 4)]), bytes].concat())
    }

    fn offsets(&mut self, offsets: Vec<u64>) -> u64 {
        self.data(&offsets.into_iter().flat_map(|offset| (offset as u32).to_le_bytes()).collect::<Vec<_>>())
    }

    fn entry(&mut self, kind: &str, rest: &[(u64, usize)]) -> u64 {
        let rest = fields(rest);
        let head = fields(&[(4 + rest.len().next_multiple_of(4) as u64, 2), (self.get("KIND", kind), 2)]);
        self.append(if kind.starts_with("OPERAND") { OPERAND } else { CODE }, &[head, rest].concat())
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", if name.starts_with('&') { "" } else { self.routine })
    }

    fn directive(&mut self, kind: &str, name: &str, rest: &[(u64, usize)]) -> u64 {
        let text = self.data(name.as_bytes());
        let offset = self.entry(&format!("DIRECTIVE_{kind}"), &[&[(text, 4)], rest].concat());
        self.names.insert(self.key(name), offset);
        offset
    }

    fn reference(&mut self) -> u64 {
        let name = self.next();
        self.names.get(&self.key(name)).copied().unwrap_or(0)
    }

    fn references(&mut self, end: &str) -> u64 {
        let targets = self.list(end, Self::reference);
        let list = self.offsets(targets);
        self.entry("OPERAND_CODE_LIST", &[(list, 4)])
    }

    fn constant(&mut self, ty: &str, values: &[u64]) -> u64 {
        let bytes = self.data(&fields(&values.iter().map(|&value| (value, bytes_of_type(ty))).collect::<Vec<_>>()));
        self.entry("OPERAND_CONSTANT_BYTES", &[(self.ty(ty).expect(ty), 4), (bytes, 4)])
    }

    fn operand(&mut self, ty: &str) -> u64 {
        if self.tokens[0].starts_with(['@', '&', '%']) {
            let target = self.reference();
            return self.entry("OPERAND_CODE_REF", &[(target, 4)]);
        }
        match self.next() {
            "WAVESIZE" => self.entry("OPERAND_WAVESIZE", &[]),
            "(" => {
                let elements = self.list(")", |this| this.operand(ty));
                let list = self.offsets(elements);
                self.entry("OPERAND_OPERAND_LIST", &[(list, 4)])
            }
            "[" if self.tokens[0].starts_with('@') => self.references("]"),
            "[" => self.address(),
            register if register.starts_with('$') => {
                let kind = "csdq".find(&register[1..2]).expect(register) as u64;
                self.entry("OPERAND_REGISTER", &[(kind, 2), (number(&register[2..]), 2)])
            }
            ty if self.ty(ty).is_some() && self.eat("(") => {
                let values = self.list(")", |this| number(this.next()));
                self.constant(ty, &values)
            }
            digits => self.constant(ty, &[number(digits)]),
        }
    }

    fn address(&mut self) -> u64 {
        let (mut symbol, mut register, mut offset) = (0, 0, 0);
        while !self.eat("]") || self.eat("[") {
            match self.tokens[0].as_bytes()[0] {
                b'&' | b'%' => symbol = self.reference(),
                b'$' => register = self.operand(""),
                b'+' => _ = self.next(),
                _ => offset = number(self.next()),
            }
        }
        self.entry("OPERAND_ADDRESS", &[(symbol, 4), (register, 4), (offset, 8)])
    }

    fn instruction(&mut self) {
        let mnemonic = self.next().replace("_sat", "+sat").replace("_wait_", "_wait+").replace("timeout_", "timeout+");
        let mut words = mnemonic.split('_');
        let opcode = words.next().unwrap();
        let (types, modifiers): (Vec<_>, Vec<_>) = words.partition(|word| self.ty(word).is_some());
        let last_type = types.iter().rfind(|ty| !ty.starts_with("sig")).unwrap_or(&"u32");
        let mut operands = Vec::new();
        if opcode.ends_with("call") {
            operands.push(self.operand(last_type));
            while !self.eat(";") {
                let end = if self.next() == "(" { ")" } else { "]" };
                operands.push(self.references(end));
            }
            operands.swap(0, 1);
        } else {
            operands = self.list(";", |this| this.operand(last_type));
        }
        let type_at = |index: usize| (types.get(index).and_then(|ty| self.ty(ty)).unwrap_or(0), 2);
        let format = FORMATS.iter().find(|format| format.1.split(' ').any(|known| known == opcode));
        let plain = if modifiers.is_empty() { ("BASIC", "", "") } else { ("MOD", "", "ftz ROUND PACK") };
        let (kind, _, layout) = *format.unwrap_or(&plain);
        let field = |field: &str| {
            let (family, default) = field.split_once('=').unwrap_or((field, ""));
            let given = modifiers.iter().find_map(|modifier| self.find(family, &spelled_out(modifier)));
            let flag = field.parse().unwrap_or(modifiers.contains(&field).into());
            if field == "TYPE" { type_at(1) } else { (given.or(self.find(family, default)).unwrap_or(flag), 1) }
        };
        let (first, rest): (_, Vec<_>) = (type_at(0), layout.split_whitespace().map(field).collect());
        let head = [(self.get("OPCODE", opcode), 2), first, (self.offsets(operands), 4)];
        self.entry(&format!("INST_{kind}"), &[&head[..], &rest].concat());
    }

    fn variable(&mut self, is_definition: bool, linkage: &str) {
        let align = if self.eat("align") && self.eat("(") { self.list(")", Self::next)[0] } else { "none" };
        let ((segment, ty), name) = (self.next().split_once('_').expect("a segment and a type"), self.next());
        let length = self.eat("[").then(|| self.list("]", Self::next).first().map_or(0, |length| number(length)));
        let initializer = if self.eat("=") { self.operand(ty) } else { 0 };
        let ty = self.ty(ty).expect(ty) | length.map_or(0, |_| self.get("TYPE", "array"));
        let allocation = if matches!(segment, "global" | "readonly") { "agent" } else { "automatic" };
        let place = [(self.get("SEGMENT", segment), 1), (self.get("ALIGNMENT", align), 1), (length.unwrap_or(0), 8)];
        let scope =
            [(is_definition.into(), 1), (self.get("LINKAGE", linkage), 1), (self.get("ALLOCATION", allocation), 1)];
        self.directive("VARIABLE", name, &[&[(initializer, 4), (ty, 2)][..], &place, &scope].concat());
    }

    fn statement(&mut self) {
        let first = self.tokens[0];
        if self.eat("{") {
            self.entry("DIRECTIVE_ARG_BLOCK_START", &[]);
            self.list("}", Self::statement);
            self.entry("DIRECTIVE_ARG_BLOCK_END", &[]);
        } else if first.starts_with('@') {
            self.list(":", Self::next);
            self.directive("LABEL", first, &[]);
        } else if self.eat("fbarrier") {
            let name = self.list(";", Self::next)[0];
            self.directive("FBARRIER", name, &[(1, 1), (self.get("LINKAGE", "function"), 1)]);
        } else if let Some(control) = self.find("CONTROL", first) {
            self.next();
            let operands = self.list(";", |this| this.operand("u32"));
            let list = self.offsets(operands);
            self.entry("DIRECTIVE_CONTROL", &[(control, 4), (list, 4)]);
        } else if first == "align" || self.find("SEGMENT", first.split('_').next().unwrap()).is_some() {
            self.list(";", |this| this.variable(true, "function"));
        } else {
            self.instruction();
        }
    }

    fn routine(&mut self, is_definition: bool, linkage: &str) {
        let (kind, name) = (self.next(), self.next());
        self.routine = name;
        let start =
            self.directive(kind, name, &[(0, 8), (0, 8), (is_definition.into(), 1), (self.get("LINKAGE", linkage), 1)]);
        let here = |this: &Self| this.sections[CODE].len() as u64;
        let arguments = |this: &mut Self| {
            this.next();
            this.list(")", |this| this.variable(true, "function")).len() as u64
        };
        let outputs = if kind == "kernel" { 0 } else { arguments(self) };
        let (first_input, inputs, body) = (here(self), arguments(self), here(self));
        if self.eat("{") {
            self.list("}", Self::statement);
        }
        let links = fields(&[(outputs, 2), (inputs, 2), (first_input, 4), (body, 4), (here(self), 4)]);
        self.sections[CODE][start as usize + 8..][..links.len()].copy_from_slice(&links);
    }

    fn module(&mut self, tokens: &'a [&'a str]) -> Vec<u8> {
        self.tokens = tokens;
        for (section, name) in ["hsa_data", "hsa_code", "hsa_operand"].into_iter().enumerate() {
            let size = (16 + name.len().next_multiple_of(4)) as u64;
            self.sections[section].clear();
            self.append(section, &[&fields(&[(0, 8), (size, 4), (name.len() as u64, 4)]), name.as_bytes()].concat());
        }
        let words: Vec<_> = self.list(";", Self::next).into_iter().filter(|&word| word != ":").collect();
        let rounding = spelled_out(&words[6][1..]).replace("default", "float_default");
        let modes =
            [self.get("PROFILE", &words[4][1..]), self.get("MACHINE", &words[5][1..]), self.get("ROUND", &rounding)];
        self.directive(
            "MODULE",
            words[1],
            &[&[(number(words[2]), 4), (number(words[3]), 4)][..], &modes.map(|mode| (mode, 1))].concat(),
        );
        while !self.tokens.is_empty() {
            let (is_definition, linkage) = (!self.eat("decl"), if self.eat("prog") { "program" } else { "module" });
            let is_routine = matches!(self.tokens[0], "kernel" | "function");
            (if is_routine { Self::routine } else { Self::variable })(self, is_definition, linkage);
            assert_eq!(self.next(), ";");
        }
        let mut file = vec![0; 128];
        for (index, section) in self.sections.iter().enumerate() {
            let start = fields(&[(file.len() as u64, 8)]);
            file[104 + 8 * index..][..8].copy_from_slice(&start);
            file.extend([&fields(&[(section.len() as u64, 8)]), &section[8..]].concat());
            file.resize(file.len().next_multiple_of(16), 0);
        }
        let start = [b"HSA BRIG".to_vec(), fields(&[(1, 4), (0, 4), (file.len() as u64, 8)])].concat();
        file[..24].copy_from_slice(&start);
        file[92..104].copy_from_slice(&fields(&[(3, 4), (104, 8)]));
        file
    }
}

fn main() -> std::io::Result<()> {
    let header = std::fs::read_to_string(HEADER)?;
    let constants = header.lines().filter_map(|line| {
        let (name, value) = line.split_once('=')?;
        let value = value.split(',').next()?.trim();
        let (digits, shift) = value.split_once(" << ").unwrap_or((value, ""));
        let shift = [("", 0), ("BRIG_TYPE_PACK_SHIFT", 5), ("BRIG_TYPE_ARRAY_SHIFT", 7)]
            .iter()
            .find(|known| known.0 == shift)?
            .1;
        digits.starts_with(|c: char| c.is_ascii_digit()).then(|| (name.trim().to_owned(), number(digits) << shift))
    });
    let mut text = String::new();
    std::io::stdin().read_to_string(&mut text)?;
    let text = "()[]{};:=+".chars().fold(text.replace(',', " "), |text, mark| text.replace(mark, &format!(" {mark} ")));
    let tokens: Vec<_> = text.split_whitespace().collect();
    let mut writer = Writer { constants: constants.collect(), ..Writer::default() };
    writer.module(&tokens);
    std::io::stdout().write_all(&writer.module(&tokens))
}
