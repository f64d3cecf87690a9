//! Cut and corrupted files give an error or a result, and never a panic or a hang.
//!
//! `FUZZ_ROUNDS` makes a longer run.

use wavelift_codeobject::{CodeObject, Error, Metadata};

use crate::SAMPLES;
use crate::containers::{ARCHIVE, HOLDERS, images};

/// Does all that can be done with a file.
fn read_everything(file: &[u8]) -> Result<(), Error> {
    for (_, bytes) in images(file)? {
        let object = CodeObject::parse(&bytes)?;
        let loaded = (object.is_linked() && object.image_size() < 1 << 24).then(|| object.image(1 << 40, |_| Some(8)));
        assert!(object.image_align().is_power_of_two());
        for kernel in object.kernels() {
            assert!(!object.is_linked() || object.bytes_from(kernel.entry_offset).is_some());
        }
        let metadata = object.metadata()?;
        assert!(metadata.to_yaml(object.dialect()).starts_with("---"));
        loaded.transpose()?;
    }
    Ok(())
}

fn files() -> Vec<&'static [u8]> {
    let objects = SAMPLES[..4].iter().flat_map(|sample| [&sample.bytes[..], &sample.unlinked]);
    objects.chain(HOLDERS.iter().map(|(_, file)| &file[..])).chain([&ARCHIVE[..]]).collect()
}

fn corrupt(random: &mut fastrand::Rng, file: &[u8]) -> Vec<u8> {
    let mut file = file.to_vec();
    for _ in 0..random.usize(1..4) {
        // Headers are at the start and section tables at the end.
        let (size, reach) = (file.len(), file.len().min(1 << random.u32(6..16)));
        let at = if random.bool() { random.usize(..reach) } else { size - 1 - random.usize(..reach) };
        let extremes = [0, 1, u64::MAX, u64::MAX - 7, 1 << 63, u32::MAX.into(), size as u64];
        match file.get_mut(at & !7..(at & !7) + 8) {
            Some(word) if random.bool() => word.copy_from_slice(&random.choice(extremes).unwrap().to_le_bytes()),
            _ => file[at] = random.u8(..),
        }
    }
    file
}

fn rounds() -> u64 {
    std::env::var("FUZZ_ROUNDS").map_or(1000, |rounds| rounds.parse().unwrap())
}

#[test]
fn a_cut_file_is_an_error() {
    let mut random = fastrand::Rng::with_seed(3);
    // An archive or a run of offload binaries can be cut between its parts, and the sampled lengths avoid that.
    for file in files() {
        read_everything(file).unwrap();
        for length in (0..200).map(|_| random.usize(9..file.len() - 2) | 1) {
            let error = read_everything(&file[..length]).expect_err(&format!("{length} of {}", file.len()));
            assert!(error.offset <= file.len() as u64, "{error}");
        }
    }
}

#[test]
fn corrupted_files() {
    for file in files() {
        let refused =
            (0..rounds()).filter(|&seed| read_everything(&corrupt(&mut fastrand::Rng::with_seed(seed), file)).is_err());
        assert!(refused.count() as u64 > rounds() / 20);
    }
}

#[test]
fn corrupted_assembly() {
    for sample in &SAMPLES[1..3] {
        let object = CodeObject::parse(&sample.bytes).unwrap();
        let text = object.metadata().unwrap().to_assembly(object.dialect());
        let is_refused = |&seed: &u64| {
            let bytes = corrupt(&mut fastrand::Rng::with_seed(seed), text.as_bytes());
            Metadata::from_assembly(&String::from_utf8_lossy(&bytes)).is_err()
        };
        assert!((0..rounds()).filter(is_refused).count() as u64 > rounds() / 20);
    }
}
