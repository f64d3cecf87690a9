//! Analyses and optimisation passes over the wave IR.
