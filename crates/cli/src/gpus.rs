//! `wavelift gpus`.

use std::io::{self, Write};

use wavelift_isa::{Target, TargetId};

use crate::text::write_table;

/// Lists every GPU with the names that `--gpu` takes for it.
pub fn list(out: &mut dyn Write) -> io::Result<()> {
    let row = |gpu: Target| {
        let waves: Vec<_> = gpu.wave_sizes().iter().map(|size| size.lanes().to_string()).collect();
        let id = TargetId::from(gpu).with_gpu_defaults().to_string();
        [
            gpu.to_string(),
            gpu.architecture().name().to_owned(),
            waves.join(", "),
            id.split_once(':').map_or("", |(_, features)| features).to_owned(),
            gpu.generic().map_or("", Target::name).to_owned(),
            gpu.marketing_names().join(", "),
        ]
    };
    write_table(out, 0, ["GPU", "ARCHITECTURE", "WAVE", "FEATURES", "ALSO RUNS", "PRODUCTS"], Target::gpus().map(row))
}

/// Parses a value of `--gpu`: a GPU or a product, with any features.
pub fn parse(text: &str) -> Result<TargetId, String> {
    let id: TargetId = text.trim().parse().map_err(|error| format!("{error}; `wavelift gpus` lists them"))?;
    match Target::gpus().find(|gpu| id.target.is_generic() && gpu.runs(id.target)) {
        Some(gpu) => Err(format!("{} is a family, not a GPU; its code runs on {gpu}, for one", id.target)),
        None => Ok(id),
    }
}
