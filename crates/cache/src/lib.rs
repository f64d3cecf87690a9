//! The disk cache of compiled kernels: one file for each entry, shared by any number of processes without locks.
//!
//! An entry appears by a rename, so no reader sees half of one. It starts with a hash of its key and contents, so a
//! damaged one reads as absent. When the cache outgrows its cap, the entries used longest ago go.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

/// Only files with this ending are ever counted or removed, since the directory is the user's choice.
const SUFFIX: &str = ".wavelift-kernel";

/// Names an entry. It is a hash of all that the entry depends on.
pub type Key = blake3::Hash;

/// A directory of entries.
#[derive(Debug)]
pub struct Cache {
    directory: PathBuf,
    capacity: u64,
    /// How many more bytes this process may write before it looks at the whole directory again.
    allowance: AtomicU64,
}

/// How much a cache holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The number of entries.
    pub entries: u64,
    /// Their total size.
    pub bytes: u64,
}

struct Entry {
    path: PathBuf,
    bytes: u64,
    used: SystemTime,
}

impl Cache {
    /// A cache of at most `capacity` bytes. The directory is made when the first entry is stored.
    pub fn new(directory: PathBuf, capacity: u64) -> Self {
        Self { directory, capacity, allowance: AtomicU64::new(0) }
    }

    /// An entry's contents, if it is there and whole.
    pub fn load(&self, key: &Key) -> Option<Vec<u8>> {
        let (mut file, mut stored, mut contents) = (File::open(self.path(key)).ok()?, [0; blake3::OUT_LEN], Vec::new());
        file.read_exact(&mut stored).ok()?;
        file.read_to_end(&mut contents).ok()?;
        // A read-only cache still serves.
        _ = file.set_modified(SystemTime::now());
        (checksum(key, &contents) == stored).then_some(contents)
    }

    /// Adds or replaces an entry, unless it is larger than the whole cache.
    pub fn store(&self, key: &Key, contents: &[u8]) -> io::Result<()> {
        let bytes = (blake3::OUT_LEN + contents.len()) as u64;
        if bytes > self.capacity {
            return Ok(());
        }
        // Entries are code that will be run, so they are the user's alone.
        DirBuilder::new().recursive(true).mode(0o700).create(&self.directory)?;
        // With the suffix, what a killed writer leaves behind is evicted like any entry.
        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.directory)?;
        file.write_all(checksum(key, contents).as_bytes())?;
        file.write_all(contents)?;
        file.persist(self.path(key))?;
        if self.allowance.try_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(bytes)).is_err() {
            let room = self.capacity - self.evict()?;
            // Other processes may be filling that room too.
            self.allowance.store(room.min(self.capacity / 64), Ordering::Relaxed);
        }
        Ok(())
    }

    /// What it holds now.
    pub fn usage(&self) -> io::Result<Usage> {
        Ok(usage(&self.entries()?))
    }

    /// Removes every entry, and says how much that was.
    pub fn clear(&self) -> io::Result<Usage> {
        let entries = self.entries()?;
        entries.iter().try_for_each(Entry::remove)?;
        Ok(usage(&entries))
    }

    /// Gets under the cap, with some room to spare, and gives the bytes left.
    fn evict(&self) -> io::Result<u64> {
        let mut entries = self.entries()?;
        let mut bytes = usage(&entries).bytes;
        if bytes > self.capacity {
            entries.sort_by_key(|entry| std::cmp::Reverse(entry.used));
            while bytes > self.capacity / 8 * 7
                && let Some(oldest) = entries.pop()
            {
                oldest.remove()?;
                bytes -= oldest.bytes;
            }
        }
        Ok(bytes)
    }

    fn entries(&self) -> io::Result<Vec<Entry>> {
        let listing = match fs::read_dir(&self.directory) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            listing => listing?,
        };
        // Another process may remove a file at any time.
        let entry = |found: fs::DirEntry| {
            let metadata = found.metadata().ok().filter(fs::Metadata::is_file)?;
            Some(Entry { path: found.path(), bytes: metadata.len(), used: metadata.modified().ok()? })
        };
        let is_ours = |found: &fs::DirEntry| found.file_name().as_encoded_bytes().ends_with(SUFFIX.as_bytes());
        Ok(listing.flatten().filter(is_ours).filter_map(entry).collect())
    }

    fn path(&self, key: &Key) -> PathBuf {
        self.directory.join(format!("{key}{SUFFIX}"))
    }
}

impl Entry {
    fn remove(&self) -> io::Result<()> {
        fs::remove_file(&self.path)
            .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
    }
}

fn usage(entries: &[Entry]) -> Usage {
    Usage { entries: entries.len() as u64, bytes: entries.iter().map(|entry| entry.bytes).sum() }
}

fn checksum(key: &Key, contents: &[u8]) -> blake3::Hash {
    blake3::keyed_hash(key.as_bytes(), contents)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn key(number: u8) -> Key {
        blake3::hash(&[number])
    }

    #[test]
    fn a_damaged_or_misplaced_entry_is_absent_until_it_is_stored_again() {
        let directory = tempfile::tempdir().unwrap();
        let cache = Cache::new(directory.path().join("new"), 1 << 20);
        cache.store(&key(0), b"object").unwrap();
        let whole = fs::read(cache.path(&key(0))).unwrap();
        fs::write(cache.path(&key(1)), &whole).unwrap();
        assert_eq!(cache.load(&key(1)), None);
        for length in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[length] ^= 1;
            for damaged in [&whole[..length], &flipped] {
                fs::write(cache.path(&key(0)), damaged).unwrap();
                assert_eq!(cache.load(&key(0)), None);
            }
        }
        cache.store(&key(0), b"object").unwrap();
        assert_eq!(cache.load(&key(0)).unwrap(), b"object");
    }

    #[test]
    fn the_cap_evicts_what_was_used_longest_ago() {
        let directory = tempfile::tempdir().unwrap();
        let cache = Cache::new(directory.path().into(), 1000);
        for number in 0..10 {
            cache.store(&key(number), &[0; 68]).unwrap();
            let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(number.into());
            File::open(cache.path(&key(number))).unwrap().set_modified(long_ago).unwrap();
        }
        cache.load(&key(0)).unwrap();
        cache.store(&key(10), &[0; 68]).unwrap();
        let kept: Vec<_> = (0..=10).filter(|&number| cache.load(&key(number)).is_some()).collect();
        assert_eq!(kept, [0, 4, 5, 6, 7, 8, 9, 10]);
    }

    #[test]
    fn concurrent_writers_leave_whole_entries() {
        let directory = tempfile::tempdir().unwrap();
        std::thread::scope(|scope| {
            for writer in 0..4 {
                let cache = Cache::new(directory.path().into(), 1 << 20);
                scope.spawn(move || {
                    for _ in 0..50 {
                        cache.store(&key(0), &[writer; 5000]).unwrap();
                        let found = cache.load(&key(0)).unwrap();
                        assert_eq!(found, [found[0]; 5000]);
                    }
                });
            }
        });
    }

    #[test]
    fn clearing_spares_other_files() {
        let directory = tempfile::tempdir().unwrap();
        let cache = Cache::new(directory.path().into(), 1 << 20);
        fs::write(directory.path().join("notes.txt"), "mine").unwrap();
        cache.store(&key(0), &[0; 68]).unwrap();
        assert_eq!(cache.clear().unwrap(), Usage { entries: 1, bytes: 100 });
        assert_eq!(cache.usage().unwrap(), Usage::default());
        assert!(directory.path().join("notes.txt").exists());
    }
}
