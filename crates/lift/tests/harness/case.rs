//! Reads case files. `cases/README.md` describes them.

use wavelift_codeobject::KernelDescriptor;
use wavelift_codeobject::descriptor::FIELDS;
use wavelift_isa::{Target, WaveSize};

const DEFAULTS: [(&str, u32); 7] = [
    ("granulated_workitem_vgpr_count", 31),
    ("float_denorm_mode_32", 3),
    ("float_denorm_mode_16_64", 3),
    ("enable_dx10_clamp", 1),
    ("enable_ieee_mode", 1),
    ("enable_sgpr_kernarg_segment_ptr", 1),
    ("user_sgpr_count", 2),
];

/// Where an input goes, or where an output is.
#[derive(Clone, Debug)]
pub enum Place {
    /// One or two registers of the file with this letter.
    Registers(char, u32, u32),
    /// The operand of a lane mask.
    Mask(String),
    Scc,
    Memory(usize),
}

/// An `in` or `out` line.
#[derive(Clone, Debug)]
pub struct Binding {
    pub name: String,
    pub place: Place,
    pub values: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Case {
    pub name: String,
    targets: Vec<String>,
    pub descriptor: KernelDescriptor,
    pub inputs: Vec<Binding>,
    pub outputs: Vec<Binding>,
    pub launch: Option<(u32, [u32; 3])>,
    pub fails: Option<String>,
    pub shapes: Vec<String>,
    pub body: String,
    pub functions: Option<String>,
}

fn binding(text: &str) -> Binding {
    let (name, values) = text.split_once('=').expect("a binding has `=`");
    let name = name.trim();
    let numbers: Vec<u32> = name.split(|c: char| !c.is_ascii_digit()).filter_map(|word| word.parse().ok()).collect();
    let place = match (name, name.chars().next()) {
        ("scc", _) => Place::Scc,
        ("vcc", _) => Place::Mask("VCC".into()),
        (_, Some('M')) => Place::Mask(name.into()),
        (_, Some('m')) => Place::Memory(numbers[0] as usize),
        (_, file) => Place::Registers(file.expect("a binding has a place"), numbers[0], numbers.len() as u32),
    };
    Binding { name: name.into(), place, values: values.split(',').map(String::from).collect() }
}

pub fn set(descriptor: &mut KernelDescriptor, name: &str, value: u32) {
    descriptor.set(*FIELDS.iter().find(|field| field.name == name).expect(name), value);
}

pub fn parse(text: &str) -> Vec<Case> {
    let mut cases: Vec<Case> = Vec::new();
    for line in text.lines().filter_map(|line| line.split(';').next()).map(str::trim).filter(|line| !line.is_empty()) {
        let (keyword, rest) = line.split_once(' ').unwrap_or((line, ""));
        let mut words = rest.split_whitespace().map(String::from);
        if keyword == "case" {
            let name = words.next().expect("a case has a name");
            let mut case = Case { name, targets: words.skip(1).collect(), ..Case::default() };
            DEFAULTS.iter().for_each(|&(name, value)| set(&mut case.descriptor, name, value));
            cases.push(case);
            continue;
        }
        let case = cases.last_mut().expect("a file starts with a case");
        let numbers: Vec<u32> = words.filter_map(|word| word.parse().ok()).collect();
        match keyword {
            "in" => case.inputs.push(binding(rest)),
            "out" => case.outputs.push(binding(rest)),
            "set" => set(&mut case.descriptor, rest.split(' ').next().unwrap_or_default(), numbers[0]),
            "launch" => case.launch = Some((numbers[0], [1, 2, 3].map(|axis| numbers.get(axis).copied().unwrap_or(1)))),
            "fails" => case.fails = Some(rest.into()),
            "shape" => case.shapes.push(rest.into()),
            "functions" => case.functions = Some(String::new()),
            _ => case.functions.as_mut().unwrap_or(&mut case.body).extend([line, "\n"]),
        }
    }
    cases
}

impl Case {
    pub fn runs_on(&self, target: Target, wave_size: WaveSize) -> bool {
        let position = |name: &str| Target::PRINCIPAL.iter().position(|known| known.name() == name).expect(name);
        let matches = |pattern: &String| {
            let (names, lanes) = pattern.split_once('/').unwrap_or((pattern, ""));
            let named = match names.split_once("..") {
                Some((first, "")) => position(first) <= position(target.name()),
                Some((first, last)) => (position(first)..=position(last)).contains(&position(target.name())),
                None => target.name().starts_with(names),
            };
            named && (lanes.is_empty() || lanes == wave_size.lanes().to_string())
        };
        self.targets.is_empty() || self.targets.iter().any(matches)
    }
}
