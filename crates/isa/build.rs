//! Turns opcodes.txt into static tables that hold no pointers, so that they need no relocation at start-up.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

const TYPES: &str = "b4 b6 b8 b16 b32 b64 b96 b128 b256 b512 u4 u8 u16 u24 u32 u64 i4 i8 i16 i24 i32 i64 iu4 iu8 \
                     fp4 fp6 bf6 fp8 bf8 f16 bf16 f32 xf32 f64";

/// One line of opcodes.txt.
struct Line<'a> {
    mnemonic: &'a str,
    name: &'a str,
    encoding: &'a str,
    operands: &'a str,
    flags: &'a str,
    /// Each opcode with the index of a processor that has it.
    opcodes: Vec<(usize, usize)>,
}

impl<'a> Line<'a> {
    fn parse(line: &'a str, processors: &[&str]) -> Self {
        let columns: Vec<_> = line.split(' ').collect();
        let position = |name| processors.iter().position(|known| *known == name).unwrap();
        let mut opcodes = Vec::new();
        for (opcode, spans) in columns[5..].iter().map(|column| column.split_once('@').unwrap()) {
            for (first, last) in spans.split(',').map(|span| span.split_once('-').unwrap_or((span, span))) {
                opcodes.extend((position(first)..=position(last)).map(|index| (opcode.parse().unwrap(), index)));
            }
        }
        let [mnemonic, name, encoding, operands, flags] = columns[..5].try_into().unwrap();
        Self { mnemonic, name, encoding, operands, flags, opcodes }
    }

    fn unit(&self) -> &'static str {
        match self.encoding {
            _ if self.flags.contains("Graphics") => "Graphics",
            _ if self.flags.contains("Mfma") || self.flags.contains("Wmma") => "Matrix",
            "Image" | "Sample" => "Image",
            encoding if encoding.starts_with("Sop") => "Scalar",
            encoding if encoding.starts_with("Vop") => "Vector",
            _ => "Memory",
        }
    }
}

/// All names in one string.
#[derive(Default)]
struct Texts {
    all: String,
    starts: HashMap<String, usize>,
}

impl Texts {
    fn add(&mut self, text: &str) -> String {
        let start = *self.starts.entry(text.to_owned()).or_insert_with(|| {
            self.all.push_str(text);
            self.all.len() - text.len()
        });
        format!("Text({start},{})", text.len())
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').filter(|item| *item != "-")
}

fn operation_row(name: &str, unit: &str, texts: &mut Texts) -> String {
    let (types, mut words): (Vec<_>, Vec<_>) = name.split('_').partition(|word| TYPES.split(' ').any(|ty| ty == *word));
    let mut condition = "None".to_owned();
    if matches!(words[..], [_, "cmp" | "cmpx", test] if test != "class") {
        let (initial, rest) = words.pop().unwrap().split_at(1);
        condition = format!("Some(Condition::{}{rest})", initial.to_uppercase());
    }
    let type_count = types.len();
    assert!(type_count <= 3, "{name} has too many types");
    let types: Vec<_> =
        types.iter().chain(&["b32"; 3]).take(3).map(|ty| format!("Type::{}", ty.to_uppercase())).collect();
    let (name, stem, types) = (texts.add(name), texts.add(&words.join("_")), types.join(","));
    format!(
        "OperationRow{{name:{name},stem:{stem},types:[{types}],type_count:{type_count},condition:{condition},unit:Unit::{unit}}}"
    )
}

fn shape(line: &Line) -> String {
    let slot = |operand: &str| {
        let (role, rest) = operand.split_once(':').unwrap();
        let counts = rest.split('+').next().unwrap();
        let (wave32, wave64) = counts.split_once('/').unwrap_or((counts, counts));
        let [half, agpr, hex, narrow] = ["+Half", "+Agpr", "+Hex", "+Narrow"].map(|name| rest.contains(name));
        format!(
            "Slot{{role:Role::{role},counts:[{wave32},{wave64}],half:{half},agpr:{agpr},hex:{hex},narrow:{narrow}}}"
        )
    };
    let count = items(line.operands).count();
    let slots: Vec<_> = items(line.operands).chain(["Dst:0"; 5]).take(5).map(slot).collect();
    let flags: String = items(line.flags).map(|flag| format!("|1<<Flag::{flag} as u64")).collect();
    format!(
        "Shape{{encoding:Encoding::{},flags:0{flags},slots:[{}],slot_count:{count}}}",
        line.encoding,
        slots.join(",")
    )
}

fn main() {
    println!("cargo::rerun-if-changed=opcodes.txt");
    let table = fs::read_to_string("opcodes.txt").unwrap();
    let mut lines = table.lines().filter(|line| !line.starts_with('#'));
    let processors: Vec<_> = lines.next().unwrap().split(' ').skip(1).collect();
    let lines: Vec<_> = lines.map(|line| Line::parse(line, &processors)).collect();

    let mut texts = Texts::default();
    let names = Vec::from_iter(lines.iter().map(|line| (line.name, line.unit())).collect::<BTreeSet<_>>());
    let operations: Vec<_> = names.iter().map(|(name, unit)| operation_row(name, unit, &mut texts)).collect();
    let shapes = Vec::from_iter(lines.iter().map(shape).collect::<BTreeSet<_>>());
    let rows = Vec::from_iter(lines.iter().map(|line| {
        let operation = names.binary_search(&(line.name, line.unit())).unwrap();
        let shape = shapes.binary_search(&shape(line)).unwrap();
        format!("Row{{mnemonic:{},operation:{operation},shape:{shape}}}", texts.add(line.mnemonic))
    }));

    // Each processor has one stretch of the index, and each encoding the same stretch within that.
    let encodings = Vec::from_iter(lines.iter().map(|line| line.encoding).collect::<BTreeSet<_>>());
    let mut starts = vec![0];
    for encoding in &encodings {
        let opcodes = lines.iter().filter(|line| line.encoding == *encoding).flat_map(|line| &line.opcodes);
        starts.push(starts[starts.len() - 1] + opcodes.max().unwrap().0 + 1);
    }
    let stretch = starts[encodings.len()];
    let mut index = vec![[0xff; 2]; stretch * processors.len()];
    for (row, line) in lines.iter().enumerate() {
        let start = starts[encodings.binary_search(&line.encoding).unwrap()];
        for (opcode, processor) in &line.opcodes {
            index[processor * stretch + start + opcode] = u16::try_from(row).unwrap().to_le_bytes();
        }
    }

    let mut code = format!("#[derive(Clone,Copy,Debug,PartialEq,Eq)] pub enum Encoding{{{}}}\n", encodings.join(","));
    let processors = Vec::from_iter(processors.iter().map(|name| format!("gfx{name}")));
    writeln!(code, "pub const PROCESSORS:&[&str]=&{processors:?};").unwrap();
    writeln!(code, "pub const ENCODING_STARTS:[usize;{}]={starts:?};", starts.len()).unwrap();
    writeln!(code, "pub static TEXTS:&str={:?};", texts.all).unwrap();
    for (name, ty, items) in
        [("OPERATIONS", "OperationRow", operations), ("SHAPES", "Shape", shapes), ("ROWS", "Row", rows)]
    {
        writeln!(code, "pub static {name}:[{ty};{}]=[\n{}];", items.len(), items.join(",\n")).unwrap();
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    fs::write(out.join("tables.rs"), code).unwrap();
    fs::write(out.join("index.bin"), index.as_flattened()).unwrap();
}
