//! A quick sample of random kernels. `make random-kernels` runs a campaign.

use wavelift_e2e::product::Tier;
use wavelift_e2e::random::{Batch, Setup};
use wavelift_e2e::tools::{in_parallel, work_dir};

#[test]
fn every_target_and_wave_size_matches_the_host() {
    let batches = Batch::plan(0..70, &Setup::all(), 5);
    assert_eq!(batches.len(), 18);
    in_parallel(&batches, 2, |batch| {
        let build = batch.build(&work_dir().join("random")).unwrap_or_else(|clang| panic!("{clang}"));
        let mismatches = Tier::selected().into_iter().flat_map(|tier| build.run(tier));
        let reproducers: Vec<_> = mismatches.map(|mismatch| mismatch.to_string()).collect();
        assert!(reproducers.is_empty(), "\n{}", reproducers.join("\n"));
    });
}
