//! Every code of the 8- and 4-bit floats, and every boundary between two codes, against a search of the format's values.

mod harness;

use std::fmt::Write;

/// A format as its specification defines it.
struct Small {
    name: &'static str,
    targets: &'static str,
    bits: u32,
    fraction_bits: u32,
    bias: i32,
    largest: f32,
    has_minus_zero: bool,
}

#[rustfmt::skip]
const FORMATS: [Small; 5] = [
    Small { name: "fp8", targets: "gfx942", bits: 8, fraction_bits: 3, bias: 8, largest: 240.0, has_minus_zero: false },
    Small { name: "bf8", targets: "gfx942", bits: 8, fraction_bits: 2, bias: 16, largest: 57344.0, has_minus_zero: false },
    Small { name: "fp8", targets: "gfx950 gfx1200/64", bits: 8, fraction_bits: 3, bias: 7, largest: 448.0, has_minus_zero: true },
    Small { name: "bf8", targets: "gfx950 gfx1200/64", bits: 8, fraction_bits: 2, bias: 15, largest: 57344.0, has_minus_zero: true },
    Small { name: "fp4", targets: "gfx950", bits: 4, fraction_bits: 1, bias: 1, largest: 6.0, has_minus_zero: true },
];

impl Small {
    /// The numbers that are not negative, in the order of their codes.
    fn magnitudes(&self) -> Vec<f32> {
        let steps = 1 << self.fraction_bits;
        let value = |code: i32| {
            let (exponent, fraction) = (code / steps, (code % steps) as f32 / steps as f32);
            (fraction + f32::from(exponent > 0)) * 2f32.powi(exponent.max(1) - self.bias)
        };
        (0..).map(value).take_while(|&x| x <= self.largest).collect()
    }

    /// The nearest code, the even one of two, and its value.
    fn nearest(&self, x: f32) -> (u32, f32) {
        let key = |&(code, size): &(u32, f32)| ((f64::from(x.abs()) - f64::from(size)).abs().to_bits(), code % 2);
        let (code, size) = (0..).zip(self.magnitudes()).min_by_key(key).expect("the format has values");
        let is_negative = x.is_sign_negative() && (code != 0 || self.has_minus_zero);
        if is_negative { (code | 1 << (self.bits - 1), -size) } else { (code, size) }
    }

    fn write_cases(&self, text: &mut String) -> std::fmt::Result {
        let around = |pair: &[f32]| {
            let middle = pair[0].midpoint(pair[1]);
            [pair[0], middle.next_down(), middle, middle.next_up(), pair[1]]
        };
        let inputs: Vec<f32> = self.magnitudes().windows(2).flat_map(around).flat_map(|x| [x, -x]).collect();
        let Self { name, targets, bits, .. } = self;
        let (prefix, scale) = if *bits == 4 { ("v_cvt_scalef32", ", 1.0") } else { ("v_cvt", "") };
        for (index, chunk) in inputs.chunks(64).enumerate() {
            let list =
                |bits: &dyn Fn(f32) -> u32| chunk.iter().map(|&x| bits(x).to_string()).collect::<Vec<_>>().join(",");
            for target in targets.split(' ') {
                let half = if target.starts_with("gfx12") { ".l" } else { "" };
                writeln!(text, "case {name}_{index} on {target}\nin v1 = {}", list(&f32::to_bits))?;
                writeln!(text, "{prefix}_pk_{name}_f32 v2{half}, v3, v1{scale}")?;
                writeln!(text, "{prefix}_pk_f32_{name} v[4:5], v2{half}{scale}")?;
                writeln!(text, "out v2 = {}", list(&|x| self.nearest(x).0 << bits))?;
                writeln!(text, "out v5 = {}", list(&|x| self.nearest(x).1.to_bits()))?;
            }
        }
        Ok(())
    }
}

#[test]
fn conversions_round_to_the_nearest_code_and_back() {
    let mut text = String::new();
    FORMATS.iter().try_for_each(|format| format.write_cases(&mut text)).expect("a string takes any text");
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    std::fs::write(&file, text).expect("the cases are written");
    let (runs, failures) = harness::run_file(file.path(), "");
    assert!(runs > 0 && failures.is_empty(), "{}", failures.join("\n"));
}
