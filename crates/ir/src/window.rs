//! What lets a back end on the host skip the look-up of most addresses.

/// The memory that one access last found valid.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Window {
    /// The first address.
    pub start: u64,
    /// The number of bytes: 0 until the first miss.
    pub length: u64,
}

impl Window {
    /// Whether all of these bytes lie in it.
    #[inline(always)]
    pub fn holds(self, address: u64, bytes: usize) -> bool {
        address.wrapping_sub(self.start) < self.length.saturating_sub(bytes as u64 - 1)
    }
}
