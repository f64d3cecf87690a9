//! SSA form for one wave of a GPU kernel.
