//! Signal attributes, handlers, waits on many signals, and sharing signals with other processes.

use std::sync::Arc;
use std::time::Duration;

use wavelift_runtime::{Condition, IpcHandle, Result, Runtime, Signal, Signals, Status, wait_all, wait_any};

use crate::argument::{Callback, In, Out, required};
use crate::hsa::signal::{check_consumers, conditions};

const HSA_AMD_SIGNAL_IPC: u64 = 2;

/// The signals of a wait, each with its place in the caller's arrays. Null and invalid handles are left out.
struct Waits {
    places: Vec<usize>,
    signals: Vec<Arc<Signal>>,
    conditions: Vec<Condition>,
}

impl Waits {
    fn new(runtime: &Runtime, count: u32, handles: &In<u64>, codes: &In<u32>, operands: &In<i64>) -> Result<Self> {
        let all = conditions(count, codes, operands)?;
        let valid = |(place, &handle)| Some((place, runtime.signals.get(handle).ok()?));
        let (places, signals): (Vec<usize>, _) = handles.slice(count)?.iter().enumerate().filter_map(valid).unzip();
        Ok(Self { conditions: places.iter().map(|&place| all[place]).collect(), places, signals })
    }
}

exports! {
    fn hsa_amd_signal_create(runtime, value: i64, count: u32, consumers: In<u64>, attributes: u64, signal: Out<u64>) {
        check_consumers(runtime, count, &consumers)?;
        let create = if attributes & HSA_AMD_SIGNAL_IPC != 0 { Signals::create_shareable } else { Signals::create };
        signal.write(create(&runtime.signals, value)?.handle())
    }

    fn hsa_amd_signal_value_pointer(_, signal: Arc<Signal>, address: Out<u64>) {
        address.write(signal.value_address())
    }

    fn hsa_amd_signal_async_handler(
        runtime, signal: Arc<Signal>, condition: u32, operand: i64, handler: Callback<extern "C" fn(i64, u64) -> bool>,
        data: u64,
    ) {
        let condition = required(Condition::from_code(condition, operand))?;
        runtime.on_signal(signal, condition, move |value| handler.0(value, data))
    }

    fn hsa_amd_async_function(runtime, function: Callback<extern "C" fn(u64)>, data: u64) {
        runtime.call_later(move || function.0(data))
    }

    fn hsa_amd_signal_wait_any(
        runtime, count: u32, signals: In<u64>, codes: In<u32>, operands: In<i64>, timeout: Option<Duration>,
        _wait_state: u32, value: Option<Out<i64>>,
    ) -> Option<usize> {
        let waits = Waits::new(runtime, count, &signals, &codes, &operands)?;
        let Some((index, seen)) = wait_any(&waits.signals, &waits.conditions, timeout) else { return Ok(None) };
        value.map_or(Ok(()), |value| value.write(seen))?;
        Ok(Some(waits.places[index]))
    }

    fn hsa_amd_signal_wait_all(
        runtime, count: u32, signals: In<u64>, codes: In<u32>, operands: In<i64>, timeout: Option<Duration>,
        _wait_state: u32, values: Option<Out<i64>>,
    ) -> Option<usize> {
        let waits = Waits::new(runtime, count, &signals, &codes, &operands)?;
        let met = wait_all(&waits.signals, &waits.conditions, timeout);
        let mut seen = vec![0; count as usize];
        waits.places.iter().zip(&met).for_each(|(&place, value)| seen[place] = value.unwrap_or(0));
        values.map_or(Ok(()), |values| values.write_all(&seen))?;
        Ok(met.iter().all(Option::is_some).then_some(0))
    }

    fn hsa_amd_ipc_signal_create(runtime, signal: u64, handle: Out<IpcHandle>) {
        let signal = runtime.signals.get(signal).map_err(|_| Status::InvalidArgument)?;
        handle.write(runtime.signals.share(&signal)?)
    }

    fn hsa_amd_ipc_signal_attach(runtime, handle: In<IpcHandle>, signal: Out<u64>) {
        signal.write(runtime.signals.attach(&handle.read()?)?.handle())
    }
}
