//! The table of `--stats`.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::time::Duration;

use crate::recorder::{Event, program_name};

#[derive(Default)]
pub(crate) struct Stats {
    kernels: HashMap<String, Totals>,
}

#[derive(Default)]
struct Totals {
    launches: BTreeMap<&'static str, u64>,
    running: Duration,
    /// Lifting included.
    compiling: Duration,
}

impl Stats {
    pub fn add(&mut self, event: Event, duration: Duration) {
        match event {
            Event::Dispatch { kernel, tier, .. } => {
                let totals = self.totals(kernel);
                *totals.launches.entry(tier).or_default() += 1;
                totals.running += duration;
            }
            Event::Lift { kernel } | Event::Compile { kernel } => self.totals(kernel).compiling += duration,
            Event::Transfer { .. } => {}
        }
    }

    fn totals(&mut self, kernel: &str) -> &mut Totals {
        self.kernels.entry(kernel.to_owned()).or_default()
    }
}

impl Totals {
    fn tiers(&self) -> String {
        let describe = |(tier, count): (&&str, &u64)| match self.launches.len() {
            1 => (*tier).to_owned(),
            _ => format!("{count} {tier}"),
        };
        self.launches.iter().map(describe).collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Display for Stats {
    /// The kernel that ran longest comes first. A process that ran none prints nothing.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows: Vec<_> = self.kernels.iter().map(|(name, totals)| (name, totals, totals.tiers())).collect();
        rows.sort_by_key(|&(name, totals, _)| (std::cmp::Reverse(totals.running), name));
        let Some(width) = rows.iter().map(|(.., tiers)| tiers.len().max("TIER".len())).max() else { return Ok(()) };
        writeln!(f, "wavelift: kernels of {}", program_name().escape_debug())?;
        writeln!(f, "{:>10}  {:>11}  {:>10}  {:width$}  KERNEL", "LAUNCHES", "TIME MS", "COMPILE MS", "TIER")?;
        for (name, totals, tiers) in rows {
            let launches: u64 = totals.launches.values().sum();
            let [running, compiling] = [totals.running, totals.compiling].map(|time| time.as_secs_f64() * 1e3);
            writeln!(
                f,
                "{launches:>10}  {running:>11.3}  {compiling:>10.1}  {tiers:width$}  {}",
                crate::readable(name)
            )?;
        }
        Ok(())
    }
}
