//! Tables that turn the C API's handles into objects without ever following one as a pointer.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use crate::{Result, Status};

/// A handle that this process has never used, and that no pointer equals.
pub(crate) fn fresh_handle() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0x7761 << 48);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// The live objects of one type.
pub struct HandleTable<T> {
    objects: RwLock<FxHashMap<u64, Arc<T>>>,
    invalid: Status,
}

impl<T> HandleTable<T> {
    /// A table that answers an unknown handle with `invalid`.
    pub(crate) fn new(invalid: Status) -> Self {
        Self { objects: RwLock::default(), invalid }
    }

    /// Adds an object under a fresh handle.
    pub fn add(&self, object: Arc<T>) -> u64 {
        let handle = fresh_handle();
        self.insert(handle, object);
        handle
    }

    pub(crate) fn insert(&self, handle: u64, object: Arc<T>) {
        self.objects.write().insert(handle, object);
    }

    /// The object that `handle` names.
    pub fn get(&self, handle: u64) -> Result<Arc<T>> {
        Ok(self.objects.read().get(&handle).ok_or(self.invalid)?.clone())
    }

    /// Makes `handle` invalid. The object lives on while anything uses it.
    pub fn remove(&self, handle: u64) -> Result<Arc<T>> {
        Ok(self.objects.write().remove(&handle).ok_or(self.invalid)?)
    }

    /// Every object, in the order of the handles.
    pub fn all(&self) -> Vec<Arc<T>> {
        let mut all: Vec<_> = self.objects.read().iter().map(|(&handle, object)| (handle, object.clone())).collect();
        all.sort_unstable_by_key(|&(handle, _)| handle);
        all.into_iter().map(|(_, object)| object).collect()
    }
}
