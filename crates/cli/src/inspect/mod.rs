//! `wavelift inspect`: reads a file one image at a time, and hands each to a text or JSON printer.

mod disassembly;
mod json;
mod kernel;
mod loading;
mod occupancy;
mod text;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use regex_lite::Regex;
use wavelift_codeobject::container::{self, Image, Location};
use wavelift_codeobject::{CodeObject, Metadata};
use wavelift_isa::TargetId;

use kernel::{KernelReport, Names};
use loading::{Loading, Verdict};

const EXAMPLES: &str = "\
Examples:
  wavelift inspect --summary librocrand.so            One line for each kernel
  wavelift inspect ./app --kernel saxpy --disassemble
  wavelift inspect ./app --gpu rx7900xtx --summary    Exits with 1 if it would not load there
  wavelift inspect libfoo.a --extract objects --json";

/// Show the AMD GPU code in a file
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Inspect {
    /// A code object, offload bundle, executable, shared library, static archive or OpenMP offload image
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Leave out descriptors and arguments
    #[arg(long)]
    summary: bool,
    /// Show only the code for this GPU, and say whether the file would load on it
    #[arg(long, value_parser = crate::gpus::parse)]
    gpu: Option<TargetId>,
    /// Show only the kernels whose mangled or demangled name matches
    #[arg(long, value_name = "REGEX")]
    kernel: Option<Regex>,
    /// Show each kernel's instructions
    #[arg(long)]
    disassemble: bool,
    /// Write each image that is shown to a file in this folder
    #[arg(long, value_name = "DIR")]
    extract: Option<PathBuf>,
}

/// All that is shown of one image.
struct ImageReport<'a> {
    /// Its position among all the file's images, from 0.
    index: usize,
    location: &'a Location,
    id: Option<&'a str>,
    size: u64,
    target: &'a str,
    format: &'static str,
    code: Option<(&'a CodeObject<'a>, &'a Metadata)>,
    kernels: Vec<KernelReport<'a>>,
    /// Kernels that the metadata lists and the object lacks.
    missing_kernels: Vec<&'a str>,
    extracted: Option<PathBuf>,
}

/// What was shown of one target.
#[derive(Default)]
struct Total {
    images: usize,
    kernels: usize,
    bytes: u64,
}

trait Printer {
    fn image(&mut self, image: &ImageReport) -> io::Result<()>;
    fn finish(&mut self, totals: &BTreeMap<String, Total>, verdict: Option<&Verdict>) -> io::Result<()>;
    fn fail(&mut self, error: &anyhow::Error) -> io::Result<()>;
}

impl Inspect {
    pub fn execute(self, out: &mut dyn Write) -> anyhow::Result<ExitCode> {
        let mut printer: Box<dyn Printer> =
            if self.json { Box::new(json::Json::start(out, &self)?) } else { Box::new(text::Text::new(out, &self)) };
        let mut totals = BTreeMap::new();
        let mut loading = self.gpu.map(|gpu| Loading::new(gpu.with_gpu_defaults()));
        let (mut indices, mut names) = (0.., Names::default());
        let scanned = open(&self.file).and_then(|file| {
            container::scan(file, |image| {
                let index = indices.next().unwrap_or_default();
                self.show(index, image, &mut *printer, &mut totals, &mut names, loading.as_mut())
            })
        });
        if let Err(error) = scanned {
            printer.fail(&error)?;
            return Err(error.context(self.file.display().to_string()));
        }
        let verdict = loading.map(Loading::verdict);
        printer.finish(&totals, verdict.as_ref())?;
        Ok(ExitCode::from(u8::from(verdict.is_some_and(|verdict| !verdict.loads))))
    }

    fn show(
        &self,
        index: usize,
        image: &mut Image,
        printer: &mut dyn Printer,
        totals: &mut BTreeMap<String, Total>,
        names: &mut Names,
        mut loading: Option<&mut Loading>,
    ) -> anyhow::Result<()> {
        let label = image.labelled_target().map(|target| target.to_string());
        if let (Some(loading), Some(label)) = (&mut loading, &label)
            && !loading.offer_target(&image.location, label)
        {
            return Ok(());
        }
        let bytes = image.read()?;
        let (format, extension) = format_of(&bytes);
        let parse = || CodeObject::parse(&bytes).and_then(|object| Ok((object.metadata()?, object)));
        // What is neither bitcode nor SPIR-V should be a code object, and is damaged if it does not parse.
        let code = (extension == "co").then(parse).transpose().map_err(|error| image.location.locate(error))?;
        let code = code.as_ref().map(|(metadata, object)| (object, metadata));
        let target = code.map(|(object, _)| object.target().to_string()).or(label).unwrap_or_else(|| "any".to_owned());
        if let Some(loading) = loading
            && !loading.offer_image(&image.location, &target, format, code.map(|(object, _)| object))
        {
            return Ok(());
        }

        let (kernels, missing_kernels) = code
            .map(|(object, metadata)| kernel::list(object, metadata, self.kernel.as_ref(), names))
            .unwrap_or_default();
        if self.kernel.is_some() && kernels.is_empty() && missing_kernels.is_empty() {
            return Ok(());
        }
        // A target is letters, digits and `:+-`, so this cannot leave the folder.
        let name = format!("{index}-{}.{extension}", target.replace(':', "_"));
        let extracted = self.extract.as_deref().map(|folder| extract(folder, &name, &bytes)).transpose()?;
        let total = totals.entry(target.clone()).or_default();
        total.images += 1;
        total.kernels += kernels.len();
        total.bytes += image.size;
        let (location, id, size, target) = (&image.location, image.id.as_deref(), image.size, &*target);
        let report =
            ImageReport { index, location, id, size, target, format, code, kernels, missing_kernels, extracted };
        Ok(printer.image(&report)?)
    }
}

fn open(path: &Path) -> anyhow::Result<File> {
    // Opening a named pipe would wait for a writer, and bundles cannot be read without seeking.
    ensure!(path.metadata()?.is_file(), "not a regular file");
    Ok(File::open(path)?)
}

/// The name of an image's format, and the extension for its file.
fn format_of(bytes: &[u8]) -> (&'static str, &'static str) {
    match bytes {
        [b'B', b'C', 0xc0, 0xde, ..] => ("LLVM bitcode", "bc"),
        [0x03, 0x02, 0x23, 0x07, ..] => ("SPIR-V", "spv"),
        _ => ("code object", "co"),
    }
}

fn extract(folder: &Path, name: &str, bytes: &[u8]) -> anyhow::Result<PathBuf> {
    let path = folder.join(name);
    std::fs::create_dir_all(folder)
        .and_then(|()| std::fs::write(&path, bytes))
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}
