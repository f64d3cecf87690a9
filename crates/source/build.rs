//! Fingerprints the translator's sources, so that one build never runs code that another one cached.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        return fs::read(path).map(|contents| contents.hash(hasher));
    }
    let mut children = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    children.sort();
    children.iter().try_for_each(|child| hash_tree(child, hasher))
}

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for sources in ["../ir/src", "../opt/src", "../jit/src", "../llvm/src", "../cpu/src", "../ptx/src", "src"] {
        println!("cargo::rerun-if-changed={sources}");
        hash_tree(Path::new(sources), &mut hasher)?;
    }
    println!("cargo::rustc-env=WAVELIFT_BUILD={:016x}", hasher.finish());
    Ok(())
}
