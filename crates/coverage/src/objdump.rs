//! Asks llvm-objdump what some encodings are.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use wavelift_isa::{Generation, Target, WaveSize};

use crate::Result;

/// Disassembles `code`, calling `visit` with each instruction's offset and text.
pub fn disassemble(target: Target, wave_size: WaveSize, code: &[u8], mut visit: impl FnMut(usize, &str)) -> Result {
    let folder = tempfile::tempdir()?;
    std::fs::File::create(folder.path().join("code"))?.write_all(code)?;
    std::fs::write(folder.path().join("code.s"), ".text\n.incbin \"code\"\n")?;
    let assembled = Command::new("llvm-mc-22")
        .args(["-triple=amdgcn-amd-amdhsa", &format!("-mcpu={target}"), "-filetype=obj", "code.s", "-o", "code.o"])
        .current_dir(&folder)
        .status()?;
    let true16 = if target.generation() >= Generation::Gfx11 { ",+real-true16" } else { "" };
    let mut objdump = Command::new("llvm-objdump-22")
        .args(["--disassemble", "--disassemble-zeroes", "code.o"])
        .arg(format!("--mattr=+wavefrontsize{}{true16}", wave_size.lanes()))
        .current_dir(&folder)
        .stdout(Stdio::piped())
        .spawn()?;
    for line in BufReader::new(objdump.stdout.take().ok_or("llvm-objdump-22 has no output")?).lines() {
        // Such as `s_nop 0   // 000000000010: BF800000`.
        if let Some((text, comment)) = line?.split_once("// ") {
            let offset = usize::from_str_radix(comment.split(':').next().unwrap_or_default(), 16)?;
            visit(offset, &Vec::from_iter(text.split_whitespace()).join(" "));
        }
    }
    if objdump.wait()?.success() && assembled.success() { Ok(()) } else { Err("LLVM's tools failed".into()) }
}
