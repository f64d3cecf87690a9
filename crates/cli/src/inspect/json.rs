//! `inspect --json`: one document, written a kernel at a time.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::json;
use wavelift_codeobject::descriptor::{FIELDS, Field};
use wavelift_codeobject::metadata::Value;
use wavelift_codeobject::{CodeObject, KernelDescriptor, TargetId};

use super::kernel::KernelReport;
use super::{ImageReport, Inspect, Printer, Total, Verdict, disassembly};

pub struct Json<'a> {
    out: &'a mut dyn Write,
    options: &'a Inspect,
    separator: &'static str,
}

impl<'a> Json<'a> {
    pub fn start(out: &'a mut dyn Write, options: &'a Inspect) -> io::Result<Self> {
        write!(out, "{{\"file\":{},\"images\":[", json!(options.file.to_string_lossy()))?;
        Ok(Self { out, options, separator: "\n" })
    }

    /// Writes an object without its closing brace, so that members can follow.
    fn open(&mut self, object: &serde_json::Value) -> io::Result<()> {
        let text = serde_json::to_vec(object)?;
        self.out.write_all(&text[..text.len() - 1])
    }

    fn member(&mut self, name: &str, value: &impl Serialize) -> io::Result<()> {
        write!(self.out, ",\"{name}\":")?;
        self.out.write_all(&serde_json::to_vec(value)?)
    }

    fn kernel(&mut self, report: &KernelReport, object: &CodeObject) -> io::Result<()> {
        let (kernel, descriptor, occupancy) = (report.kernel, &report.kernel.descriptor, &report.occupancy);
        self.open(&json!({
            "name": kernel.name,
            "demangled": *report.demangled,
            "symbol": kernel.symbol,
            "descriptor_offset": kernel.descriptor_offset,
            "entry_offset": kernel.entry_offset,
            "code_size": kernel.code_size,
            "vgprs": report.vgprs,
            "agprs": report.agprs,
            "sgprs": report.sgprs,
            "lds": descriptor.group_segment_fixed_size,
            "scratch": descriptor.private_segment_fixed_size,
            "kernarg_size": report.kernarg_size,
            "wave_size": descriptor.wave_size(),
            "occupancy": { "waves": occupancy.waves, "most": occupancy.most, "limited_by": occupancy.limited_by },
            "contradictions": report.contradictions,
        }))?;
        if !self.options.summary {
            self.descriptor(descriptor, object.target())?;
            let metadata = report.metadata.map(|metadata| metadata.to_value(object.dialect()));
            self.member("metadata", &metadata.as_ref().map(Tree))?;
        }
        if self.options.disassemble {
            let line = |(offset, text)| json!({ "offset": offset, "text": text });
            let lines = disassembly::instructions(object, kernel).map(|lines| lines.map(line).collect::<Vec<_>>());
            self.member("disassembly", &lines.ok())?;
        }
        self.out.write_all(b"}")
    }

    fn descriptor(&mut self, descriptor: &KernelDescriptor, target: &TargetId) -> io::Result<()> {
        self.out.write_all(b",\"descriptor\":")?;
        self.open(&json!({
            "group_segment_fixed_size": descriptor.group_segment_fixed_size,
            "private_segment_fixed_size": descriptor.private_segment_fixed_size,
            "kernarg_size": descriptor.kernarg_size,
            "kernel_code_entry_byte_offset": descriptor.kernel_code_entry_byte_offset,
        }))?;
        for fields in FIELDS.chunk_by(|a, b| a.word == b.word) {
            self.member(fields[0].word.name(), &Word { descriptor, target, fields })?;
        }
        self.out.write_all(b"}")
    }
}

impl Printer for Json<'_> {
    fn image(&mut self, image: &ImageReport) -> io::Result<()> {
        self.out.write_all(std::mem::replace(&mut self.separator, ",\n").as_bytes())?;
        let location = image.location;
        self.open(&json!({
            "index": image.index,
            "id": image.id,
            "target": image.target,
            "format": image.format,
            "size": image.size,
            "location": {
                "member": location.member,
                "section": location.section,
                "holder": location.holder.name(),
                "holder_offset": location.holder_offset,
                "offset": location.offset,
            },
            "extracted": image.extracted.as_ref().map(|path| path.to_string_lossy()),
            "missing_kernels": image.missing_kernels,
        }))?;
        let Some((object, metadata)) = image.code else { return self.out.write_all(b",\"kernels\":[]}") };
        let target = object.target();
        self.member("version", &object.version())?;
        self.member("linked", &object.is_linked())?;
        self.member("processor", &target.processor)?;
        self.member("features", &json!({ "sramecc": target.sramecc.required(), "xnack": target.xnack.required() }))?;
        self.member("undefined", &object.undefined().iter().map(|symbol| symbol.name).collect::<Vec<_>>())?;
        let variable =
            |v: &wavelift_codeobject::Variable| json!({ "name": v.name, "size": v.size, "offset": v.offset });
        self.member("variables", &object.variables().iter().map(variable).collect::<Vec<_>>())?;
        self.member("metadata", &Tree(&Value::Map(metadata.properties(object.dialect()))))?;
        self.out.write_all(b",\"kernels\":[")?;
        for (index, report) in image.kernels.iter().enumerate() {
            self.out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
            self.kernel(report, object)?;
        }
        self.out.write_all(b"]}")
    }

    fn finish(&mut self, totals: &BTreeMap<String, Total>, verdict: Option<&Verdict>) -> io::Result<()> {
        self.out.write_all(b"]")?;
        let total = |(target, total): (&String, &Total)| json!({ "target": target, "images": total.images, "kernels": total.kernels, "bytes": total.bytes });
        self.member("targets", &totals.iter().map(total).collect::<Vec<_>>())?;
        if let Some(Verdict { gpu, loads, reasons }) = verdict {
            self.member("gpu", &json!({ "target": gpu.to_string(), "loads": loads, "reasons": reasons }))?;
        }
        self.out.write_all(b"}\n")
    }

    fn fail(&mut self, error: &anyhow::Error) -> io::Result<()> {
        let offset = error.downcast_ref::<wavelift_codeobject::Error>().map(|error| error.offset);
        self.out.write_all(b"]")?;
        self.member("error", &json!({ "message": format!("{error:#}"), "offset": offset }))?;
        self.out.write_all(b"}\n")
    }
}

/// One word of a descriptor: its value, then its fields.
struct Word<'a> {
    descriptor: &'a KernelDescriptor,
    target: &'a TargetId,
    fields: &'a [Field],
}

impl Serialize for Word<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = self.fields.iter().filter(|field| field.applies_to(self.target));
        let fields = fields.map(|&field| (field.name, self.descriptor.get(field)));
        serializer.collect_map(std::iter::once(("value", self.descriptor.word(self.fields[0].word))).chain(fields))
    }
}

/// Metadata as JSON, whose keys can only be text.
struct Tree<'a>(&'a Value);

impl Serialize for Tree<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Map(pairs) => serializer.collect_map(pairs.iter().map(|(key, value)| {
                (key.as_str().map_or_else(|| key.to_string().into(), std::borrow::Cow::from), Tree(value))
            })),
            Value::Array(items) => serializer.collect_seq(items.iter().map(Tree)),
            Value::Nil => serializer.serialize_unit(),
            Value::Boolean(flag) => flag.serialize(serializer),
            Value::Integer(number) if number.is_u64() => number.as_u64().serialize(serializer),
            Value::Integer(number) => number.as_i64().serialize(serializer),
            Value::F32(_) | Value::F64(_) => self.0.as_f64().serialize(serializer),
            Value::String(text) => String::from_utf8_lossy(text.as_bytes()).serialize(serializer),
            Value::Binary(bytes) | Value::Ext(_, bytes) => bytes.serialize(serializer),
        }
    }
}
