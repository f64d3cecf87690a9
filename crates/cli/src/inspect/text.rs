//! `inspect`'s output for people.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use wavelift_codeobject::descriptor::FIELDS;
use wavelift_codeobject::metadata::{Argument, KernelMetadata};
use wavelift_codeobject::{CodeObject, KernelDescriptor, TargetId};

use super::kernel::KernelReport;
use super::{ImageReport, Inspect, Printer, Total, Verdict, disassembly};
use crate::text::{Printable, write_table};

const LINE_WIDTH: usize = 120;

pub struct Text<'a> {
    out: &'a mut dyn Write,
    options: &'a Inspect,
    /// The text of each descriptor word in this image. Kernels repeat them, and formatting is most of the work.
    words: HashMap<(&'static str, u32), Vec<u8>>,
    /// The last argument list and its text, for the same reason.
    arguments: (Vec<Argument>, Vec<u8>),
}

impl<'a> Text<'a> {
    pub fn new(out: &'a mut dyn Write, options: &'a Inspect) -> Self {
        Self { out, options, words: HashMap::new(), arguments: Default::default() }
    }

    fn kernel_table(&mut self, kernels: &[KernelReport]) -> io::Result<()> {
        let row = |report: &KernelReport| {
            let descriptor = &report.kernel.descriptor;
            [
                report.vgprs.to_string(),
                report.agprs.to_string(),
                report.sgprs.map_or("-".to_owned(), |count| count.to_string()),
                descriptor.group_segment_fixed_size.to_string(),
                scratch(descriptor),
                descriptor.wave_size().to_string(),
                format!("{}/{}", report.occupancy.waves, report.occupancy.most),
                report.demangled.to_string(),
            ]
        };
        let header = ["VGPRS", "AGPRS", "SGPRS", "LDS", "SCRATCH", "WAVE", "OCCUPANCY", "KERNEL"];
        write_table(self.out, 2, header, kernels.iter().map(row))
    }

    fn kernel(&mut self, report: &KernelReport, object: &CodeObject) -> io::Result<()> {
        let (kernel, descriptor, occupancy) = (report.kernel, &report.kernel.descriptor, &report.occupancy);
        writeln!(self.out, "\n  kernel {}", Printable(&report.demangled))?;
        writeln!(self.out, "    symbol     {}", Printable(kernel.symbol))?;
        writeln!(self.out, "    code       {} bytes at {:#x}", kernel.code_size, kernel.entry_offset)?;
        let sgprs = report.sgprs.map_or("all".to_owned(), |count| count.to_string());
        writeln!(self.out, "    registers  {} VGPRs, {} AGPRs, {sgprs} SGPRs", report.vgprs, report.agprs)?;
        let (lds, scratch, arguments) = (descriptor.group_segment_fixed_size, scratch(descriptor), report.kernarg_size);
        writeln!(self.out, "    bytes      {lds} of LDS, {scratch} of scratch per lane, {arguments} of arguments")?;
        writeln!(self.out, "    wave size  {}", descriptor.wave_size())?;
        let limit = occupancy.limited_by.map(|limit| format!(", limited by {limit}")).unwrap_or_default();
        writeln!(self.out, "    occupancy  {} of {} waves per SIMD{limit}", occupancy.waves, occupancy.most)?;
        writeln!(self.out, "    descriptor at {:#x}", kernel.descriptor_offset)?;
        self.descriptor(descriptor, object.target())?;
        report.metadata.map_or(Ok(()), |metadata| self.metadata(metadata, object))
    }

    fn descriptor(&mut self, descriptor: &KernelDescriptor, target: &TargetId) -> io::Result<()> {
        let members = [
            ("group_segment_fixed_size", descriptor.group_segment_fixed_size.into()),
            ("private_segment_fixed_size", descriptor.private_segment_fixed_size.into()),
            ("kernarg_size", descriptor.kernarg_size.into()),
            ("kernel_code_entry_byte_offset", descriptor.kernel_code_entry_byte_offset),
        ];
        write_pairs(self.out, 6, members)?;
        for fields in FIELDS.chunk_by(|a, b| a.word == b.word) {
            let (name, value) = (fields[0].word.name(), descriptor.word(fields[0].word));
            let text = self.words.entry((name, value)).or_default();
            if text.is_empty() {
                writeln!(text, "      {name} {value:#010x}")?;
                let fields = fields.iter().filter(|field| field.applies_to(target));
                write_pairs(text, 8, fields.map(|&field| (field.name, descriptor.get(field))))?;
            }
            self.out.write_all(text)?;
        }
        Ok(())
    }

    fn metadata(&mut self, metadata: &KernelMetadata, object: &CodeObject) -> io::Result<()> {
        writeln!(self.out, "    metadata")?;
        let tree = metadata.properties(object.dialect());
        let properties = tree.iter().map(|(key, value)| (key.as_str().unwrap_or("?").trim_start_matches('.'), value));
        write_pairs(
            self.out,
            6,
            properties.filter(|(key, _)| !matches!(*key, "name" | "symbol" | "Name" | "SymbolName")),
        )?;
        if metadata.args().is_empty() {
            return Ok(());
        }
        let header = ["OFFSET", "SIZE", "VALUE KIND", "VALUE TYPE", "ADDRESS SPACE", "ACCESS", "DECLARED AS"];
        if self.arguments.0 != metadata.args() {
            self.arguments = (metadata.args().to_vec(), Vec::new());
            write_table(&mut self.arguments.1, 6, header, metadata.args().iter().map(argument))?;
        }
        self.out.write_all(&self.arguments.1)
    }

    fn remarks(&mut self, report: &KernelReport, object: &CodeObject) -> io::Result<()> {
        for contradiction in &report.contradictions {
            writeln!(self.out, "    warning: {}: {contradiction}", Printable(report.kernel.name))?;
        }
        if !self.options.disassemble {
            return Ok(());
        }
        writeln!(self.out, "    disassembly of {}", Printable(report.kernel.name))?;
        match disassembly::instructions(object, report.kernel) {
            Ok(mut lines) => lines.try_for_each(|(offset, text)| writeln!(self.out, "      {offset:8x}  {text}")),
            Err(why) => writeln!(self.out, "      {why}"),
        }
    }
}

impl Printer for Text<'_> {
    fn image(&mut self, image: &ImageReport) -> io::Result<()> {
        self.words.clear();
        write!(self.out, "image {}: {}, {}", image.index, image.target, image.format)?;
        if let Some((object, _)) = image.code {
            write!(self.out, " v{}{}", object.version(), if object.is_linked() { "" } else { " (not linked)" })?;
        }
        writeln!(self.out, ", {} bytes ({})", image.size, Printable(&image.location.to_string()))?;
        if let Some(path) = &image.extracted {
            writeln!(self.out, "  written to {}", Printable(&path.to_string_lossy()))?;
        }
        for name in &image.missing_kernels {
            writeln!(
                self.out,
                "  warning: {}: the metadata lists this kernel, but it has no descriptor",
                Printable(name)
            )?;
        }
        if self.options.summary && !image.kernels.is_empty() {
            self.kernel_table(&image.kernels)?;
        }
        if let Some((object, _)) = image.code {
            for report in &image.kernels {
                if !self.options.summary {
                    self.kernel(report, object)?;
                }
                self.remarks(report, object)?;
            }
        }
        writeln!(self.out)
    }

    fn finish(&mut self, totals: &BTreeMap<String, Total>, verdict: Option<&Verdict>) -> io::Result<()> {
        if !totals.is_empty() {
            let row = |(target, total): (&String, &Total)| {
                [target.clone(), total.images.to_string(), total.kernels.to_string(), total.bytes.to_string()]
            };
            write_table(self.out, 0, ["TARGET", "IMAGES", "KERNELS", "BYTES"], totals.iter().map(row))?;
        } else if self.options.kernel.is_some() {
            writeln!(self.out, "no kernel matches")?;
        } else if verdict.is_none() {
            writeln!(self.out, "no AMD GPU code")?;
        }
        let Some(verdict) = verdict else { return Ok(()) };
        writeln!(self.out, "{} on {}", if verdict.loads { "loads" } else { "does not load" }, verdict.gpu)?;
        verdict.reasons.iter().try_for_each(|reason| writeln!(self.out, "  {}", Printable(reason)))
    }

    fn fail(&mut self, _: &anyhow::Error) -> io::Result<()> {
        Ok(())
    }
}

/// Writes `name=value` for each pair, as many to a line as fit.
fn write_pairs<'p, V: std::fmt::Display>(
    out: &mut dyn Write,
    indent: usize,
    pairs: impl IntoIterator<Item = (&'p str, V)>,
) -> io::Result<()> {
    use std::fmt::Write as _;
    let mut line = String::with_capacity(2 * LINE_WIDTH);
    for (name, value) in pairs {
        let start = line.len();
        write!(line, " {name}={value}").map_err(io::Error::other)?;
        if start > 0 && indent + line.len() > LINE_WIDTH {
            writeln!(out, "{:indent$}{}", "", Printable(&line[1..start]))?;
            line.drain(..start);
        }
    }
    if line.is_empty() { Ok(()) } else { writeln!(out, "{:indent$}{}", "", Printable(&line[1..])) }
}

/// The fixed size, and a plus sign if a dynamic stack comes on top.
fn scratch(descriptor: &KernelDescriptor) -> String {
    format!("{}{}", descriptor.private_segment_fixed_size, if descriptor.uses_dynamic_stack() { "+" } else { "" })
}

fn argument(argument: &Argument) -> [String; 7] {
    let or_dash = |word: Option<&str>| word.unwrap_or("-").to_owned();
    let flag = |flag: Option<bool>, word| flag.filter(|&set| set).map(|_| word);
    let declaration = [
        flag(argument.is_pipe, "pipe"),
        flag(argument.is_const, "const"),
        flag(argument.is_volatile, "volatile"),
        argument.type_name.as_deref(),
        flag(argument.is_restrict, "restrict"),
        argument.name.as_deref(),
    ];
    [
        argument.offset.to_string(),
        argument.size.to_string(),
        argument.value_kind.as_str().to_owned(),
        or_dash(argument.value_type.as_ref().map(|word| word.as_str())),
        or_dash(argument.address_space.as_ref().map(|word| word.as_str())),
        or_dash(argument.actual_access.as_ref().or(argument.access.as_ref()).map(|word| word.as_str())),
        declaration.into_iter().flatten().collect::<Vec<_>>().join(" "),
    ]
}
