//! What the user and the client are told when a queue fails.

use std::fmt::{self, Write};

use wavelift_backend::{Fault, FaultKind, MemoryMap, PAGE};

use crate::Status;

/// An access that a kernel was not allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryFault {
    /// The index of the agent that ran it.
    pub agent: usize,
    /// The address.
    pub address: u64,
    /// Whether the page is there but may not be written.
    pub read_only: bool,
}

/// Why a queue stopped. It processes no further packet, and the failed one does not complete.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueError {
    /// What the queue's callback is given.
    pub status: Status,
    /// The full account, for the user.
    pub report: String,
    /// The access, if it was a memory fault.
    pub memory_fault: Option<MemoryFault>,
}

impl QueueError {
    pub(crate) fn malformed(status: Status, problem: impl fmt::Display) -> Self {
        Self { status, report: format!("malformed packet: {problem}"), memory_fault: None }
    }

    pub(crate) fn from_fault(fault: &Fault, map: &MemoryMap, agent: usize, device: usize) -> Self {
        let mut report = fault.to_string();
        let mut memory_fault = None;
        let status = match fault.kind {
            FaultKind::Memory { address, size, .. } => {
                // An access that straddles the end of its pages faults on the first byte past them.
                let span = map.lookup(device, address);
                let past = span.map(|span| span.start + span.length).filter(|&end| end - address < size.into());
                let (address, read_only) =
                    (past.unwrap_or(address), past.is_none() && span.is_some_and(|span| !span.writable));
                let _ = write!(report, "\n  address:     {}", locate(map, address, read_only));
                memory_fault = Some(MemoryFault { agent, address, read_only });
                Status::MemoryFault
            }
            FaultKind::MemorySomewhere(_) => {
                memory_fault = Some(MemoryFault { agent, address: 0, read_only: false });
                Status::MemoryFault
            }
            FaultKind::Trap { .. } | FaultKind::Hang => Status::Exception,
            FaultKind::IllegalInstruction(_) | FaultKind::Unsupported(_) => Status::IllegalInstruction,
            FaultKind::OutOfResources(_) => Status::OutOfResources,
            _ => Status::Error,
        };
        Self { status, report, memory_fault }
    }
}

/// Says where a faulting address lies.
fn locate(map: &MemoryMap, address: u64, read_only: bool) -> String {
    const NEAR: u64 = 1 << 30;
    if address < 16 * PAGE {
        return format!("a null pointer plus {address}");
    }
    if address.wrapping_sub(wavelift_backend::PRIVATE_APERTURE) < wavelift_backend::APERTURE_SIZE {
        return format!("offset {} in the work-item's scratch memory", address - wavelift_backend::PRIVATE_APERTURE);
    }
    match (map.nearest(address), map.freed(address)) {
        (Some(live), _) if live.pages().contains(&address) && read_only => format!("in {live}, which is read-only"),
        (Some(live), _) if live.pages().contains(&address) => format!("in {live}, to which this GPU has no access"),
        (_, Some(freed)) => format!("in {freed}, which was freed"),
        (Some(live), None) => {
            let (distance, side) = match live.start.checked_sub(address) {
                Some(distance) => (distance, "before"),
                None => (address.saturating_sub(live.start + live.size), "after"),
            };
            let guess = if distance > NEAR { "; it may be host memory that was never registered" } else { "" };
            format!("in no allocation, {distance} bytes {side} {live}{guess}")
        }
        (None, None) => "in no allocation".to_owned(),
    }
}

impl fmt::Display for QueueError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.report)
    }
}

impl std::error::Error for QueueError {}
