//! Control directives: promises about how a kernel will be dispatched. They are compared, and not otherwise used.

use crate::brig::{Operand, Routine};
use crate::{Error, Result, fail};

/// From number 1 on.
const NAMES: [&str; 9] = [
    "enablebreakexceptions",
    "enabledetectexceptions",
    "maxdynamicgroupsize",
    "maxflatgridsize",
    "maxflatworkgroupsize",
    "requireddim",
    "requiredgridsize",
    "requiredworkgroupsize",
    "requirenopartialworkgroups",
];

/// The operands of each directive that is present, in the order of `BrigControlDirective` from 1 on.
#[derive(Clone, Debug, Default)]
pub struct Controls(pub [Option<Vec<u64>>; NAMES.len()]);

impl Controls {
    /// Checks that some dispatch could keep all of these.
    pub(crate) fn check_possible(&self) -> Result {
        let [_, _, _, most_in_grid, most_in_group, dimensions, grid, group, _] = &self.0;
        let limit = |values: &Option<Vec<u64>>, default| values.iter().flatten().next().copied().unwrap_or(default);
        let dimensions = limit(dimensions, 3);
        let fits = |sizes: &Option<Vec<u64>>, most| {
            let sizes = sizes.iter().flatten();
            let product = sizes.clone().try_fold(1u64, |product, &size| product.checked_mul(size));
            product.is_some_and(|product| (1..=limit(most, u64::MAX)).contains(&product))
                && sizes.skip(dimensions as usize).all(|&size| size == 1)
        };
        if (1..=3).contains(&dimensions) && fits(grid, most_in_grid) && fits(group, most_in_group) {
            return Ok(());
        }
        Err(Error::DirectiveMismatch("no dispatch has the dimensions and sizes of the control directives".into()))
    }

    /// Checks these against the directives of `routines`, which are a kernel and all that it calls.
    pub(crate) fn check(&self, routines: &[&Routine], wave_size: u32) -> Result {
        let kernel = &routines[0].name;
        let mismatch = |name, first: &[u64], second: &[u64]| {
            Err(Error::DirectiveMismatch(format!("{kernel} has {name} {first:?}, and also {second:?}")))
        };
        let mut own = Self::default();
        for (number, operands) in routines.iter().flat_map(|routine| &routine.controls) {
            let index = usize::from(number.wrapping_sub(1));
            let Some(&name) = NAMES.get(index) else {
                return fail(format_args!("{kernel} has an unknown control directive"));
            };
            let values = operands.iter().map(|operand| match *operand {
                Operand::Constant { value, .. } => Ok(value as u64),
                Operand::WaveSize => Ok(wave_size.into()),
                _ => fail(format_args!("an operand of {name} in {kernel} is not a constant")),
            });
            let values = values.collect::<Result<Vec<_>>>()?;
            match own.0[index].replace(values.clone()) {
                Some(earlier) if earlier != values => return mismatch(name, &earlier, &values),
                _ => {}
            }
        }
        for (name, (own, given)) in NAMES.into_iter().zip(own.0.iter().zip(&self.0)) {
            if let (Some(own), Some(given), false) = (own, given, name.starts_with("enable"))
                && if name.starts_with("maxflat") { given > own } else { given != own }
            {
                return mismatch(name, own, given);
            }
        }
        // The first two are masks of exceptions, and agents report no policy for any.
        let mut masks = own.0[..2].iter().chain(&self.0[..2]).flatten().flatten();
        if masks.any(|&mask| mask != 0) {
            return fail(format_args!("{kernel} enables floating-point exceptions, which are not supported"));
        }
        Ok(())
    }
}
