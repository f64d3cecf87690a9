//! Bundles, offload binaries, host files and archives.

use std::io::{Cursor, Write};
use std::sync::LazyLock;

use wavelift_codeobject::container::{self, Holder, Location, MAX_BUNDLE_SIZE};
use wavelift_codeobject::{CodeObject, Error, ErrorKind};

use crate::{SAMPLES, Workshop};

/// Every image in `file`.
pub fn images(file: &[u8]) -> Result<Vec<(Location, Vec<u8>)>, Error> {
    let mut found = Vec::new();
    container::scan(Cursor::new(file), |image| {
        found.push((image.location.clone(), image.read()?));
        Ok::<_, Error>(())
    })?;
    Ok(found)
}

fn targets(file: &[u8]) -> Vec<String> {
    container::targets(Cursor::new(file)).unwrap().iter().map(ToString::to_string).collect()
}

/// The samples for gfx90a and gfx1030.
fn contents() -> [&'static [u8]; 2] {
    [&SAMPLES[3].bytes, &SAMPLES[4].bytes]
}

/// Files that each hold [`contents`].
pub static HOLDERS: LazyLock<Vec<(Holder, Vec<u8>)>> = LazyLock::new(|| {
    let workshop = Workshop::new();
    workshop.write("a.co", contents()[0]);
    workshop.write("b.co", contents()[1]);
    let ids = "host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+,hipv4-amdgcn-amd-amdhsa--gfx1030";
    let bundle = |version: u8, options: &str| {
        let bundler = format!("env COMPRESSED_BUNDLE_FORMAT_VERSION={version} clang-offload-bundler-22 -type=o");
        workshop
            .run(&format!("{bundler} -targets={ids} -input=/dev/null -input=a.co -input=b.co -output=out {options}"));
        workshop.read("out")
    };
    let plain = bundle(3, "");
    // Today's bundler writes neither zlib nor version 1, whose header lacks the compressed size.
    let version_1 = |method: u8, compressed: Vec<u8>| {
        [b"CCOB\x01\0", &[method, 0][..], &(plain.len() as u32).to_le_bytes(), &[0; 8], &compressed].concat()
    };
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
    zlib.write_all(&plain).unwrap();
    let image = |file, arch| format!("--image=file={file},triple=amdgcn-amd-amdhsa,arch={arch},kind=openmp");
    let nvidia = "--image=file=sample.cl,triple=nvptx64-nvidia-cuda,arch=sm_90,kind=openmp";
    workshop.run(&format!(
        "llvm-offload-binary-22 -o omp {} {nvidia} {}",
        image("a.co", "gfx90a:xnack+"),
        image("b.co", "gfx1030")
    ));
    vec![
        (Holder::ZlibBundle, version_1(0, zlib.finish().unwrap())),
        (Holder::ZstdBundle, version_1(1, zstd::encode_all(&plain[..], 3).unwrap())),
        (Holder::ZstdBundle, bundle(2, "-compress")),
        (Holder::ZstdBundle, bundle(3, "-compress")),
        (Holder::Bundle, bundle(3, "-bundle-align=4096")),
        (Holder::Bundle, plain),
        (Holder::OffloadBinary, workshop.read("omp")),
    ]
});

/// An object with a bundle, as `clang -x hip -c` writes it, in an archive.
pub static ARCHIVE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let workshop = Workshop::new();
    workshop.run(&format!("{HIP} --offload-arch=gfx1100 -c -o a-rather-long-member-name.o"));
    workshop.run("llvm-ar-22 rc lib.a sample.cl a-rather-long-member-name.o");
    workshop.read("lib.a")
});

const HIP: &str = "clang-22 -nogpuinc -nogpulib -fPIC -fno-hip-new-launch-api sample.hip";

#[test]
fn every_holder_gives_back_what_went_in() {
    for (holder, file) in HOLDERS.iter() {
        let found = images(file).unwrap();
        assert_eq!(found.iter().map(|(_, bytes)| &bytes[..]).collect::<Vec<_>>(), contents(), "{holder:?}");
        assert!(found.iter().all(|(location, _)| location.holder == *holder));
        assert_eq!(targets(file), ["gfx1030", "gfx90a:xnack+"]);
    }
}

#[test]
fn holders_can_follow_each_other_with_or_without_padding() {
    for padding in [0, 1, 10_000] {
        let file: Vec<u8> = HOLDERS.iter().flat_map(|(_, file)| [&file[..], &vec![0; padding]].concat()).collect();
        let found = images(&file).unwrap();
        assert_eq!(found.iter().map(|(_, bytes)| &bytes[..]).collect::<Vec<_>>(), contents().repeat(HOLDERS.len()));
        assert_eq!(found[2].0.holder_offset as usize, HOLDERS[0].1.len() + padding);
        assert_eq!(targets(&file).len(), 2);
    }
}

#[test]
fn host_objects_libraries_and_archives() {
    let workshop = Workshop::new();
    workshop.run(&format!("{HIP} --offload-arch=gfx90a --offload-arch=gfx1201 -c -o plain.o"));
    workshop.run(&format!("{HIP} --offload-arch=gfx942 --offload-compress -Dfill=other -c -o packed.o"));
    workshop.run("ld.lld-22 -shared plain.o packed.o -o lib.so");
    assert_eq!(targets(&workshop.read("lib.so")), ["gfx1201", "gfx90a", "gfx942"]);
    for (location, bytes) in images(&workshop.read("lib.so")).unwrap() {
        assert_eq!(location.section.as_deref(), Some(".hip_fatbin"));
        assert_eq!(CodeObject::parse(&bytes).unwrap().kernels().len(), 1);
    }
    for driver in ["--no-offload-new-driver", "--offload-new-driver"] {
        workshop.run(&format!("{HIP} --offload-arch=gfx906 -fgpu-rdc {driver} -c -o rdc.o"));
        assert_eq!(targets(&workshop.read("rdc.o")), ["gfx906"]);
        assert!(images(&workshop.read("rdc.o")).unwrap()[0].1.starts_with(b"BC\xc0\xde"));
    }
    assert_eq!(images(&ARCHIVE).unwrap()[0].0.member.as_deref(), Some("a-rather-long-member-name.o"));
    assert_eq!(targets(&std::fs::read("/bin/sh").unwrap()), [""; 0]);
}

#[test]
fn openmp_programs_of_llvm_15_and_22() {
    let workshop = Workshop::new();
    workshop.write("a.co", contents()[0]);
    workshop.run("clang-offload-wrapper-15 -target x86_64-unknown-linux-gnu a.co -o old.bc");
    workshop.run("llvm-offload-binary-22 -o omp --image=file=a.co,triple=amdgcn-amd-amdhsa,arch=gfx90a,kind=openmp");
    workshop.run("llvm-offload-wrapper-22 --triple=x86_64-unknown-linux-gnu --kind=openmp omp -o new.bc");
    for (llvm, name) in [(15, "old"), (22, "new")] {
        workshop.run(&format!("clang-{llvm} -fPIC -c {name}.bc -o wrapper.o"));
        workshop.run("ld.lld-22 -shared wrapper.o -o app");
        let found = images(&workshop.read("app")).unwrap();
        assert_eq!(found.iter().map(|(_, bytes)| &bytes[..]).collect::<Vec<_>>(), contents()[..1], "{name}");
    }
}

#[test]
fn a_bundle_that_claims_too_much_is_refused_before_it_is_decompressed() {
    let mut file = HOLDERS[3].1.clone();
    file[16..24].copy_from_slice(&(MAX_BUNDLE_SIZE + 1).to_le_bytes());
    assert!(matches!(images(&file).unwrap_err().kind, ErrorKind::Limit { limit: MAX_BUNDLE_SIZE, .. }));
}
