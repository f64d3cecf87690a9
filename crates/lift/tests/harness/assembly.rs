//! Wraps cases in code that loads their inputs and stores their outputs, and assembles them.
//!
//! The second kernel argument is a table with a row for each dword of each register binding, and a column for each
//! work-item. Inputs come first.

use std::fmt::Write;
use std::process::Command;

use object::{Object, ObjectSection, ObjectSymbol};
use wavelift_isa::{Generation, Target, WaveSize};

use super::case::{Binding, Case, Place};

/// The columns of the table.
pub const COLUMNS: usize = 256;

/// The code of all the cases of a file, for one target.
pub struct Assembled {
    pub image: Vec<u8>,
    pub entries: Vec<u64>,
    pub functions: Vec<u64>,
}

impl Binding {
    /// The rows of the table that it takes.
    pub fn rows(&self) -> usize {
        match self.place {
            Place::Registers(_, _, count) => count as usize,
            Place::Mask(_) | Place::Scc => 1,
            Place::Memory(_) => 0,
        }
    }
}

/// Leaves the arguments in `s[96:99]` and the work-item's flat index in `v100`, and the entry state as it is.
fn prologue(case: &Case, target: Target, wave_size: WaveSize) -> String {
    let d = &case.descriptor;
    let before = [d.enable_sgpr_private_segment_buffer(); 2].into_iter();
    let kernarg = 2 * before.chain([d.enable_sgpr_dispatch_ptr(), d.enable_sgpr_queue_ptr()]).filter(|&on| on).count();
    let mut code = format!("s_load_dwordx4 s[96:99], s[{kernarg}:{}], 0\n", kernarg + 1);
    let [x, y, _] = case.launch.map_or([wave_size.lanes(), 1, 1], |launch| launch.1);
    code += if target >= Target::GFX1100 || [Target::GFX90A, Target::GFX942, Target::GFX950].contains(&target) {
        "v_bfe_u32 v100, v0, 0, 10\nv_bfe_u32 v101, v0, 10, 10\nv_bfe_u32 v102, v0, 20, 10\n"
    } else {
        "v_mov_b32 v100, v0\nv_mov_b32 v101, v1\nv_mov_b32 v102, v2\n"
    };
    code + &format!("v_mad_u32_u24 v101, v102, {}, v101\ns_mov_b32 s90, {x}\nv_mad_u32_u24 v100, v101, s90, v100\n", y)
        + "s_mov_bW M[94], EXEC\n"
}

fn kernel(case: &Case, target: Target, wave_size: WaveSize) -> String {
    let (mut code, mut row) = (prologue(case, target, wave_size), 0);
    let mut next_cell = || {
        row += 1;
        format!("v_lshlrev_b32 v101, 2, v100\nv_add_nc_u32 v101, {}, v101\n", 4 * COLUMNS * (row - 1))
    };
    let dwords = |bindings: &'_ [Binding]| -> Vec<(Place, u32)> {
        bindings.iter().flat_map(|b| (0..b.rows() as u32).map(|dword| (b.place.clone(), dword))).collect()
    };
    for (place, dword) in dwords(&case.inputs) {
        let copy = match place {
            Place::Registers('s', first, _) => format!("v_readfirstlane_b32 s{}, v102", first + dword),
            Place::Registers('a', first, _) => format!("v_accvgpr_write_b32 a{}, v102", first + dword),
            Place::Registers(_, first, _) => format!("v_mov_b32 v{}, v102", first + dword),
            Place::Mask(operand) => format!("v_cmp_ne_u32 {operand}, 0, v102"),
            _ => "v_readfirstlane_b32 s90, v102\ns_cmp_lg_u32 s90, 0".into(),
        };
        writeln!(code, "{}global_load_dword v102, v101, s[98:99]\n{copy}", next_cell()).unwrap();
    }
    code += &case.body;
    code += "s_mov_bW EXEC, M[94]\n";
    for (place, dword) in dwords(&case.outputs) {
        let copy = match place {
            Place::Registers('a', first, _) => format!("v_accvgpr_read_b32 v102, a{}", first + dword),
            Place::Registers(file, first, _) => format!("v_mov_b32 v102, {file}{}", first + dword),
            Place::Mask(operand) => format!("v_cndmask_b32_e64 v102, 0, 1, {operand}"),
            _ => "s_cselect_b32 s90, 1, 0\nv_mov_b32 v102, s90".into(),
        };
        writeln!(code, "{}{copy}\nglobal_store_dword v101, v102, s[98:99]", next_cell()).unwrap();
    }
    code + "s_endpgm\n" + case.functions.as_deref().unwrap_or_default()
}

/// Spells out the words that depend on the wave size or the generation.
fn specialise(code: &str, target: Target, wave_size: WaveSize) -> String {
    let wide = wave_size == WaveSize::Wave64;
    let mut pieces = code.split("M[");
    let mut code = pieces.next().unwrap_or_default().to_owned();
    for (number, rest) in pieces.filter_map(|piece| piece.split_once(']')) {
        let last = number.parse::<u32>().expect("a mask is in a numbered register") + u32::from(wide);
        write!(code, "s[{number}:{last}]{rest}").unwrap();
    }
    let [exec, vcc, suffix] = if wide { ["exec", "vcc", "_b64"] } else { ["exec_lo", "vcc_lo", "_b32"] };
    let code = code.replace("EXEC", exec).replace("VCC", vcc).replace("_bW", suffix);
    if target.generation() == Generation::Gfx9 { code.replace("v_add_nc_u32", "v_add_u32") } else { code }
}

pub fn assemble(cases: &[&Case], target: Target, wave_size: WaveSize) -> Result<Assembled, String> {
    let mut source = String::from(".text\n");
    for (index, case) in cases.iter().enumerate() {
        // A kernel with preloaded arguments starts 256 bytes late.
        let header = if case.descriptor.kernarg_preload_length() > 0 { ".fill 64, 4, 0xbf920002\n" } else { "" };
        write!(source, "case_{index}:\n{header}{}", kernel(case, target, wave_size)).unwrap();
    }
    let folder = tempfile::tempdir().expect("a temporary folder");
    let (input, output) = (folder.path().join("cases.s"), folder.path().join("cases.o"));
    std::fs::write(&input, specialise(&source, target, wave_size)).expect("the source is written");
    let mut command = Command::new("llvm-mc-22");
    command.args(["-triple=amdgcn-amd-amdhsa", "-filetype=obj", &format!("-mcpu={target}")]);
    command.args((target.generation() >= wavelift_isa::Generation::Gfx11).then_some("-mattr=+real-true16"));
    command.arg(format!("-mattr=+wavefrontsize{}", wave_size.lanes())).arg(&input).arg("-o").arg(&output);
    let outcome = command.output().expect("llvm-mc-22 is installed");
    if !outcome.status.success() {
        return Err(String::from_utf8_lossy(&outcome.stderr).into());
    }
    let bytes = std::fs::read(output).expect("the assembler wrote its output");
    let file = object::read::elf::ElfFile64::<object::Endianness>::parse(&*bytes).expect("it is ELF");
    let image = file.section_by_name(".text").and_then(|text| text.data().ok()).expect("it has code").to_vec();
    let offsets = |prefix: &str| {
        let named = file.symbols().filter(|symbol| symbol.name().is_ok_and(|name| name.starts_with(prefix)));
        let mut offsets: Vec<_> = named.map(|symbol| symbol.address()).collect();
        offsets.sort_unstable();
        offsets
    };
    Ok(Assembled { image, entries: offsets("case_"), functions: offsets("fn_") })
}
