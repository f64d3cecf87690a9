//! Checks the decoder and the lifter on every instruction of real libraries.

use std::collections::BTreeMap;
use std::fs::File;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use wavelift_codeobject::{CodeObject, container};
use wavelift_isa::{Target, WaveSize, decode};

use crate::lifting::{lift_alone, refusals};
use crate::{Result, objdump};

/// The code for one target and wave size.
#[derive(Default)]
struct Corpus {
    objects: usize,
    kernels: usize,
    lifted_kernels: usize,
    instructions: u64,
    seen: FxHashSet<[u8; 20]>,
    /// Each distinct encoding, one after another. LLVM is slow, and most instructions are repeats.
    distinct: Vec<u8>,
    /// Each kind of problem, with its count and one example.
    problems: BTreeMap<String, (u64, String)>,
}

impl Corpus {
    fn report(&mut self, problem: String, example: impl FnOnce() -> String) {
        self.problems.entry(problem).or_insert_with(|| (0, example())).0 += 1;
    }

    fn add_code(&mut self, target: Target, wave_size: WaveSize, name: &str, mut code: &[u8]) {
        while !code.is_empty() {
            let size = match decode(target, wave_size, code) {
                Ok(instruction) => instruction.size.into(),
                Err(error) => return self.report(error.to_string(), || name.to_owned()),
            };
            let mut key = [0; 20];
            key[..size].copy_from_slice(&code[..size]);
            if self.seen.insert(key) {
                self.distinct.extend(&code[..size]);
            }
            self.instructions += 1;
            code = &code[size..];
        }
    }

    /// Counts an object's kernels, and lifts one in every `stride`.
    fn add_kernels(&mut self, target: Target, object: &CodeObject, stride: usize) -> Result {
        let skipped = self.kernels.next_multiple_of(stride) - self.kernels;
        self.objects += 1;
        self.kernels += object.kernels().len();
        let (module, image) = (wavelift_lift::Module::new(target, object), object.image(0, |_| Some(0))?);
        for kernel in object.kernels().iter().skip(skipped).step_by(stride) {
            self.lifted_kernels += 1;
            for (text, _) in refusals(|| module.lift(&image, &kernel.descriptor, kernel.entry_offset)) {
                let start = text.split(' ').next().unwrap_or_default();
                self.report(format!("a kernel stops at {start}"), || format!("{text} in {}", kernel.name));
            }
        }
        Ok(())
    }

    /// If LLVM agrees on the length of each distinct encoding, it finds the same instructions in the libraries.
    fn check(&mut self, target: Target, wave_size: WaveSize) -> Result {
        let (code, mut expected_offset) = (std::mem::take(&mut self.distinct), 0);
        objdump::disassemble(target, wave_size, &code, |offset, text| {
            match decode(target, wave_size, &code[offset..]) {
                Ok(instruction) => {
                    let (ours, mnemonic) = (instruction.to_string(), instruction.mnemonic());
                    if ours != text || offset != expected_offset {
                        self.report(format!("{mnemonic} differs from LLVM"), || format!("{ours}, but LLVM has {text}"));
                    }
                    expected_offset = offset + usize::from(instruction.size);
                    if let Err(text) = lift_alone(target, wave_size, &code[offset..expected_offset]) {
                        self.report(format!("{mnemonic} does not lift"), || text);
                    }
                }
                Err(error) => self.report(error.to_string(), || text.to_owned()),
            }
        })?;
        if expected_offset == code.len() { Ok(()) } else { Err("llvm-objdump-22 stopped early".into()) }
    }
}

type Corpora = BTreeMap<(Target, WaveSize), Corpus>;

fn add_object(corpora: &mut Corpora, object: &CodeObject, kernel_stride: usize) -> Result {
    let Some(target) = Target::from_name(&object.target().processor) else { return Ok(()) };
    let Some(first) = object.kernels().first() else { return Ok(()) };
    let wave_size = |lanes| WaveSize::from_lanes(lanes).filter(|_| target.is_rdna()).unwrap_or(WaveSize::Wave64);
    let usual = wave_size(first.descriptor.wave_size());
    corpora.entry((target, usual)).or_default().add_kernels(target, object, kernel_stride)?;
    let kernels =
        object.kernels().iter().map(|k| (k.entry_offset, (k.name, k.code_size, wave_size(k.descriptor.wave_size()))));
    let functions = object.functions().iter().map(|function| (function.offset, (function.name, function.size, usual)));
    let pieces = BTreeMap::from_iter(functions.chain(kernels));
    for (&offset, &(name, size, wave_size)) in &pieces {
        let code = object.bytes_from(offset).ok_or("a symbol lies outside its code object")?;
        // Hand-written kernels state no size, and run up to the next symbol.
        let size =
            if size != 0 { size } else { pieces.range(offset + 1..).next().map_or(u64::MAX, |next| next.0 - offset) };
        corpora.entry((target, wave_size)).or_default().add_code(
            target,
            wave_size,
            name,
            &code[..code.len().min(size as usize)],
        );
    }
    Ok(())
}

fn add_path(corpora: &mut Corpora, path: &Path, kernel_stride: usize) -> Result {
    if path.is_dir() {
        for entry in path.read_dir()? {
            // Folders also hold data files and links, which are of no interest.
            let entry = entry?;
            if entry.file_type()?.is_dir()
                || (entry.file_type()?.is_file() && container::targets(File::open(entry.path())?).is_ok())
            {
                add_path(corpora, &entry.path(), kernel_stride)?;
            }
        }
        return Ok(());
    }
    let scanned = File::open(path).map_err(Into::into).and_then(|file| {
        container::scan(file, |image| -> Result {
            let bytes = image.read()?;
            if CodeObject::is_code_object(&bytes) {
                add_object(corpora, &CodeObject::parse(&bytes)?, kernel_stride)
            } else {
                Ok(())
            }
        })
    });
    scanned.map_err(|error| format!("{}: {error}", path.display()).into())
}

pub fn check(paths: &[PathBuf], kernel_stride: usize) -> Result {
    let mut corpora = Corpora::new();
    paths.iter().try_for_each(|path| add_path(&mut corpora, path, kernel_stride))?;
    println!(
        "| Target | Wave | Code objects | Instructions | Distinct encodings | Kernels lifted whole | Problems |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    let (mut decoded, mut decoding_time) = (0, Duration::ZERO);
    for (&(target, wave_size), corpus) in &mut corpora {
        let (start, mut code) = (Instant::now(), &corpus.distinct[..]);
        while let Ok(instruction) = black_box(&decode(target, wave_size, code)) {
            (decoded, code) = (decoded + 1, &code[instruction.size.into()..]);
        }
        decoding_time += start.elapsed();
        corpus.check(target, wave_size)?;
        let (distinct, problems) = (corpus.seen.len(), corpus.problems.values().map(|problem| problem.0).sum::<u64>());
        println!(
            "| {target} | {} | {} | {} | {distinct} | {} | {problems} |",
            wave_size.lanes(),
            corpus.objects,
            corpus.instructions,
            corpus.lifted_kernels
        );
    }
    println!("\nDecoded {:.1} million instructions a second.", f64::from(decoded) / decoding_time.as_secs_f64() / 1e6);
    for ((target, _), corpus) in &corpora {
        corpus
            .problems
            .iter()
            .for_each(|(problem, (count, example))| println!("{target}: {problem} ({count}): {example}"));
    }
    match corpora.values().all(|corpus| corpus.problems.is_empty()) {
        _ if corpora.is_empty() => Err("there is no code for a known GPU there".into()),
        true => Ok(()),
        false => Err("some instructions have problems".into()),
    }
}
