//! From code addresses to source lines, on the device and on the host.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use addr2line::Context;
use addr2line::gimli::{self, EndianSlice};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ObjectSymbol};
use parking_lot::Mutex;
use wavelift_codeobject::demangle;

use crate::report::Frame;

const MOST_HOST_FRAMES: usize = 48;
/// How many dwords to go back for a line, from an instruction that the compiler gave none.
const MOST_STEPS_BACK: u64 = 32;

/// The source of the instruction at an offset in a code object, innermost frame first. Empty without debug information.
pub fn source_of(elf: &[u8], offset: u64) -> Vec<Frame> {
    let Some(context) = ElfFile64::parse(elf).ok().and_then(|file| debug_information(&file)) else { return Vec::new() };
    let offsets = (0..MOST_STEPS_BACK).map_while(|steps| offset.checked_sub(4 * steps));
    let mut candidates = offsets.map(|offset| frames_at(&context, offset)).take_while(|frames| !frames.is_empty());
    candidates
        .find(|frames| frames.iter().all(|frame| frame.line.is_some()))
        .unwrap_or_else(|| frames_at(&context, offset))
}

type Debugging<'a> = Context<EndianSlice<'a, gimli::LittleEndian>>;

fn debug_information<'a>(file: &ElfFile64<'a, object::LittleEndian>) -> Option<Debugging<'a>> {
    let section = |id: gimli::SectionId| {
        let stored = file.section_by_name(id.name()).and_then(|section| section.compressed_data().ok());
        let plain = stored.filter(|stored| stored.format == object::CompressionFormat::None);
        Ok::<_, gimli::Error>(EndianSlice::new(plain.map_or(&[][..], |plain| plain.data), gimli::LittleEndian))
    };
    Context::from_dwarf(gimli::Dwarf::load(section).ok()?).ok()
}

fn frames_at(context: &Debugging<'_>, address: u64) -> Vec<Frame> {
    let Ok(mut found) = context.find_frames(address).skip_all_loads() else { return Vec::new() };
    let frames = std::iter::from_fn(|| found.next().ok().flatten()).map(|frame| Frame {
        function: frame.function.and_then(|name| Some(demangle(&name.raw_name().ok()?).to_string())),
        file: frame.location.as_ref().and_then(|location| location.file).map(str::to_owned),
        line: frame.location.as_ref().and_then(|location| location.line).filter(|&line| line != 0),
        column: frame.location.and_then(|location| location.column).filter(|&column| column != 0),
        module: None,
    });
    frames.collect()
}

/// The return addresses of a host thread.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct HostStack(Box<[usize]>);

/// The start of the loader's `link_map`.
#[repr(C)]
struct LinkMap {
    bias: usize,
    name: *const c_char,
}

/// The file that holds an address, and the address within it.
fn module_of(address: usize) -> Option<(PathBuf, u64)> {
    const RTLD_DL_LINKMAP: i32 = 2;
    let (mut info, mut map) = (MaybeUninit::uninit(), std::ptr::null_mut::<c_void>());
    // SAFETY: it fills the two locals. The map and its name last as long as the module is loaded.
    unsafe {
        libc::dladdr1(address as _, info.as_mut_ptr(), &mut map, RTLD_DL_LINKMAP);
        let map = map.cast::<LinkMap>().as_ref()?;
        let path = match CStr::from_ptr(map.name).to_bytes() {
            [] => std::env::current_exe().ok()?,
            name => OsStr::from_bytes(name).into(),
        };
        Some((path, (address - map.bias) as u64))
    }
}

impl HostStack {
    pub fn capture() -> Self {
        let mut addresses = [0usize; MOST_HOST_FRAMES];
        // SAFETY: the array has room for that many pointers.
        let count = unsafe { libc::backtrace(addresses.as_mut_ptr().cast(), MOST_HOST_FRAMES as i32) };
        Self(addresses[..count as usize].into())
    }

    /// Whether the two lie on different paths within one call of the library that calls wavelift.
    pub fn shares_call_with(&self, other: &Self) -> bool {
        self != other && self.outside_library() == other.outside_library()
    }

    fn outside_library(&self) -> &[usize] {
        let module = |address: &usize| module_of(address - 1).map(|(path, _)| path);
        let runs = self.0.chunk_by(|inner, outer| module(inner) == module(outer));
        let inside = runs.take(2).take_while(|run| module(&run[0]) != std::env::current_exe().ok());
        &self.0[inside.map(<[usize]>::len).sum::<usize>()..]
    }

    /// The frames from the caller of wavelift to `main`. Of a run of frames in one library without debug information,
    /// only the outermost is kept: it is the function that the program called.
    pub fn frames(&self) -> Vec<Frame> {
        let own = module_of(module_of as *const () as usize).map(|(path, _)| path);
        let places = self.0.iter().filter_map(|&address| module_of(address - 1));
        let outside = places.skip_while(|(path, _)| Some(path) == own.as_ref());
        let mut frames: Vec<_> = outside.flat_map(|(path, address)| host_frames(&path, address)).collect();
        frames.truncate(
            frames
                .iter()
                .position(|frame| frame.function.as_deref() == Some("main"))
                .map_or(usize::MAX, |main| main + 1),
        );
        let program = std::env::current_exe().ok().map(|path| path.to_string_lossy().into_owned());
        frames.reverse();
        frames.dedup_by(|inner, outer| inner.module == outer.module && inner.file.is_none() && inner.module != program);
        frames.reverse();
        frames
    }
}

fn host_frames(path: &Path, address: u64) -> Vec<Frame> {
    static FILES: Mutex<Vec<(PathBuf, Vec<u8>)>> = Mutex::new(Vec::new());
    let mut files = FILES.lock();
    let index = files.iter().position(|(known, _)| known == path).unwrap_or_else(|| {
        files.push((path.into(), std::fs::read(path).unwrap_or_default()));
        files.len() - 1
    });
    let file = ElfFile64::parse(&*files[index].1).ok();
    let context = file.as_ref().and_then(debug_information);
    let mut frames = context.map(|context| frames_at(&context, address)).unwrap_or_default();
    if frames.is_empty() {
        let mut symbols = file.iter().flat_map(|file| file.symbols().chain(file.dynamic_symbols()));
        let symbol = symbols.find(|symbol| address.wrapping_sub(symbol.address()) < symbol.size());
        let function = symbol.and_then(|symbol| Some(demangle(symbol.name().ok()?).to_string()));
        frames.push(Frame { function, ..Frame::default() });
    }
    frames.iter_mut().for_each(|frame| frame.module = Some(path.to_string_lossy().into_owned()));
    frames
}
