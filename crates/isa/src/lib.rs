//! AMD GPU targets, and a table-driven decoder and printer for their instructions.
