//! Runs the text cases in `cases/`. A case starts at `== NAME`, and its comments say what must hold:
//!
//! - `; run PIPELINE`: `tidy`, or passes with commas between them. The default is `optimize`.
//! - `; has EXPRESSION`: some instruction, with its arguments written out as far as phis and loads, reads so.
//! - `; count OPERATION N`: that many instructions have a name that starts so.
//! - `; blocks N`: that many blocks remain.

use wavelift_ir::{Function, Op, Value};
use wavelift_opt::{Options, Pass};

fn expression(f: &Function, value: Value) -> String {
    match f[value].op {
        _ if f.is_leaf(value) => f.operand(value),
        op @ (Op::Phi | Op::Extract(_)) => op.to_string(),
        op => format!("{op}({})", f[value].args.iter().map(|&arg| expression(f, arg)).collect::<Vec<_>>().join(", ")),
    }
}

fn check(text: &str) -> Result<(), String> {
    let mut f: Function = text.parse().map_err(|error| format!("{error}"))?;
    let directives = |name: &'static str| text.lines().filter_map(move |line| line.strip_prefix(name));
    let passes = match directives("; run ").next() {
        None => Pass::OPTIMIZE.to_vec(),
        Some("tidy") => Pass::TIDY.to_vec(),
        Some(names) => names.split(',').map(|name| Pass::named(name).expect("a pass")).collect(),
    };
    Options { verify: true, ..Options::default() }.run(&passes, &mut f);
    let values = || f.blocks.iter().flat_map(|block| &block.insts).copied();
    let has = directives("; has ").map(|wanted| (wanted, values().any(|value| expression(&f, value) == wanted)));
    let blocks = directives("; blocks ").map(|wanted| (wanted, wanted.parse() == Ok(f.blocks.len())));
    let counts = directives("; count ").map(|wanted| {
        let (name, count) = wanted.split_once(' ').expect("a name and a count");
        let is_named = |op: String| op.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        (wanted, count.parse() == Ok(values().filter(|&value| is_named(f[value].op.to_string())).count()))
    });
    let outcomes: Vec<_> = has.chain(blocks).chain(counts).collect();
    match outcomes.iter().find(|(_, holds)| !holds) {
        Some((wanted, _)) => Err(format!("expected `{wanted}` in\n{f}")),
        None if outcomes.is_empty() => Err("it expects nothing".into()),
        None => Ok(()),
    }
}

#[test]
fn cases() {
    let mut failures = Vec::new();
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases")).unwrap() {
        let path = entry.unwrap().path();
        for case in std::fs::read_to_string(&path).unwrap().split("== ").skip(1) {
            let (name, text) = case.split_once('\n').unwrap();
            failures.extend(check(text).err().map(|error| format!("{}: {name}: {error}", path.display())));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
