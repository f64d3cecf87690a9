//! A quick sample of random kernels. `make random-kernels` runs a campaign.

use wavelift_e2e::product::Tier;
use wavelift_e2e::random::{Batch, Setup};
use wavelift_e2e::tools::work_dir;

const KERNELS_IN_A_BATCH: u64 = 5;

/// Runs every second one of the 18 pairs of target and wave size, so that two tests share the work.
fn sample(parity: usize) {
    let mut mismatches = Vec::new();
    for (index, setup) in (0..18).zip(Setup::all()).skip(parity).step_by(2) {
        let batch = Batch { seeds: index * KERNELS_IN_A_BATCH..(index + 1) * KERNELS_IN_A_BATCH, setup };
        let build = batch.build(&work_dir().join("random")).unwrap_or_else(|clang| panic!("{clang}"));
        mismatches.extend(Tier::selected().into_iter().flat_map(|tier| build.run(tier)).map(|found| found.to_string()));
    }
    assert!(mismatches.is_empty(), "\n{}", mismatches.join("\n"));
}

#[test]
fn levels_0_and_2_match_the_host() {
    sample(0);
}

#[test]
fn levels_1_and_3_match_the_host() {
    sample(1);
}
