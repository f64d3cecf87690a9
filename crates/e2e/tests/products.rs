//! Matrix instructions give the interpreter's results on the other tiers.

use wavelift_e2e::product::Tier;
use wavelift_e2e::products::{GPUS, results};

#[test]
fn every_tier_agrees_with_the_interpreter() {
    for gpu in GPUS {
        let expected = results(gpu, Tier::Interpreter);
        assert!(expected.contains('-'), "the kernel wrote nothing on {gpu}");
        for tier in Tier::selected().into_iter().filter(|&tier| tier != Tier::Interpreter) {
            let differing = results(gpu, tier).lines().zip(expected.lines()).position(|(row, wanted)| row != wanted);
            assert_eq!(differing, None, "a row differs on {gpu}, {}", tier.name());
        }
    }
}
