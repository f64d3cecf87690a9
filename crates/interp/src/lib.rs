//! Runs wave IR, a wave at a time.
