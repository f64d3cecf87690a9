//! Signals and signal groups. One sequentially consistent operation serves every memory order.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use wavelift_runtime::{
    Agent, Condition, Result, Runtime, Signal, SignalGroup, Status, report, rings_for_kernel, wait_any,
};

use crate::argument::{In, Out, required};
use crate::export::Plain;
use crate::process;

/// Checks a list of a signal's consumers, which is otherwise only a hint.
pub(crate) fn check_consumers(runtime: &Runtime, count: u32, consumers: &In<u64>) -> Result<()> {
    let mut seen = vec![false; runtime.topology.agents.len()];
    let agents = consumers.each::<&Agent>(count, runtime)?;
    Status::InvalidArgument.unless(agents.iter().all(|agent| !std::mem::replace(&mut seen[agent.index], true)))
}

/// Pairs up an array of `hsa_signal_condition_t` and one of operands.
pub(crate) fn conditions(count: u32, codes: &In<u32>, operands: &In<i64>) -> Result<Vec<Condition>> {
    let pairs = codes.slice(count)?.iter().zip(operands.slice(count)?);
    pairs.map(|(&code, &operand)| required(Condition::from_code(code, operand))).collect()
}

fn store(signal: u64, value: i64) -> Result<Plain<()>> {
    match &*process::current() {
        Some(runtime) => runtime.signals.get(signal)?.store(value),
        // SAFETY: the caller passes a signal, and a forked child has a copy of all its parent's memory.
        None if process::lost_runtime_in_fork() && unsafe { rings_for_kernel(signal, value as u64) } => {
            // The kernel would never run, and no status could keep the caller from taking it for done.
            report("the GPU was opened before this process was forked, and cannot be used in it");
            std::process::abort();
        }
        None => {}
    }
    Ok(Plain(()))
}

export!(hsa_signal_store_relaxed(signal: u64, value: i64) -> Plain<()> { store(signal, value) });
export!(hsa_signal_store_screlease(signal: u64, value: i64) -> Plain<()> { store(signal, value) });
export!(hsa_signal_store_release(signal: u64, value: i64) -> Plain<()> { store(signal, value) });

exports! {
    fn hsa_signal_create(runtime, value: i64, count: u32, consumers: In<u64>, signal: Out<u64>) {
        check_consumers(runtime, count, &consumers)?;
        signal.write(runtime.signals.create(value)?.handle())
    }

    fn hsa_signal_destroy(runtime, signal: u64) {
        runtime.signals.destroy(signal)
    }

    fn hsa_signal_load_relaxed | hsa_signal_load_scacquire | hsa_signal_load_acquire(
        _, signal: Arc<Signal>,
    ) -> Plain<i64> {
        Ok(Plain(signal.load()))
    }

    fn hsa_signal_silent_store_relaxed | hsa_signal_silent_store_screlease(
        _, signal: Arc<Signal>, value: i64,
    ) -> Plain<()> {
        signal.store_silently(value);
        Ok(Plain(()))
    }

    fn hsa_signal_exchange_relaxed | hsa_signal_exchange_scacquire | hsa_signal_exchange_screlease
        | hsa_signal_exchange_scacq_screl | hsa_signal_exchange_acquire | hsa_signal_exchange_release
        | hsa_signal_exchange_acq_rel(
        _, signal: Arc<Signal>, value: i64,
    ) -> Plain<i64> {
        Ok(Plain(signal.update(|word| word.swap(value, SeqCst))))
    }

    fn hsa_signal_cas_relaxed | hsa_signal_cas_scacquire | hsa_signal_cas_screlease | hsa_signal_cas_scacq_screl
        | hsa_signal_cas_acquire | hsa_signal_cas_release | hsa_signal_cas_acq_rel(
        _, signal: Arc<Signal>, expected: i64, value: i64,
    ) -> Plain<i64> {
        let (Ok(seen) | Err(seen)) = signal.update(|word| word.compare_exchange(expected, value, SeqCst, SeqCst));
        Ok(Plain(seen))
    }

    fn hsa_signal_add_relaxed | hsa_signal_add_scacquire | hsa_signal_add_screlease | hsa_signal_add_scacq_screl
        | hsa_signal_add_acquire | hsa_signal_add_release | hsa_signal_add_acq_rel(
        _, signal: Arc<Signal>, value: i64,
    ) -> Plain<()> {
        signal.update(|word| word.fetch_add(value, SeqCst));
        Ok(Plain(()))
    }

    fn hsa_signal_subtract_relaxed | hsa_signal_subtract_scacquire | hsa_signal_subtract_screlease
        | hsa_signal_subtract_scacq_screl | hsa_signal_subtract_acquire | hsa_signal_subtract_release
        | hsa_signal_subtract_acq_rel(
        _, signal: Arc<Signal>, value: i64,
    ) -> Plain<()> {
        signal.update(|word| word.fetch_sub(value, SeqCst));
        Ok(Plain(()))
    }

    fn hsa_signal_and_relaxed | hsa_signal_and_scacquire | hsa_signal_and_screlease | hsa_signal_and_scacq_screl
        | hsa_signal_and_acquire | hsa_signal_and_release | hsa_signal_and_acq_rel(
        _, signal: Arc<Signal>, value: i64,
    ) -> Plain<()> {
        signal.update(|word| word.fetch_and(value, SeqCst));
        Ok(Plain(()))
    }

    fn hsa_signal_or_relaxed | hsa_signal_or_scacquire | hsa_signal_or_screlease | hsa_signal_or_scacq_screl
        | hsa_signal_or_acquire | hsa_signal_or_release | hsa_signal_or_acq_rel(
        _, signal: Arc<Signal>, value: i64,
    ) -> Plain<()> {
        signal.update(|word| word.fetch_or(value, SeqCst));
        Ok(Plain(()))
    }

    fn hsa_signal_xor_relaxed | hsa_signal_xor_scacquire | hsa_signal_xor_screlease | hsa_signal_xor_scacq_screl
        | hsa_signal_xor_acquire | hsa_signal_xor_release | hsa_signal_xor_acq_rel(
        _, signal: Arc<Signal>, value: i64,
    ) -> Plain<()> {
        signal.update(|word| word.fetch_xor(value, SeqCst));
        Ok(Plain(()))
    }

    fn hsa_signal_wait_relaxed | hsa_signal_wait_scacquire | hsa_signal_wait_acquire(
        _, signal: Arc<Signal>, condition: u32, operand: i64, timeout: Option<Duration>, _wait_state: u32,
    ) -> Plain<i64> {
        Ok(Plain(signal.wait(required(Condition::from_code(condition, operand))?, timeout)))
    }

    fn hsa_signal_group_create(
        runtime, count: u32, signals: In<u64>, consumer_count: u32, consumers: In<u64>, group: Out<u64>,
    ) {
        Status::InvalidArgument.unless(count != 0 && consumer_count != 0)?;
        check_consumers(runtime, consumer_count, &consumers)?;
        group.write(runtime.signals.groups.add(Arc::new(signals.each(count, runtime)?)))
    }

    fn hsa_signal_group_destroy(runtime, group: u64) {
        runtime.signals.groups.remove(group).map(drop)
    }

    fn hsa_signal_group_wait_any_relaxed | hsa_signal_group_wait_any_scacquire(
        _, group: Arc<SignalGroup>, codes: In<u32>, operands: In<i64>, _wait_state: u32, signal: Out<u64>,
        value: Out<i64>,
    ) {
        let conditions = conditions(group.len() as u32, &codes, &operands)?;
        let (index, seen) = wait_any(&group, &conditions, None).ok_or(Status::NotInitialized)?;
        signal.write(group[index].handle())?;
        value.write(seen)
    }
}
