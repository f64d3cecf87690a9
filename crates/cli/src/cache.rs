//! `wavelift cache`.

use std::io::Write;

use anyhow::Context;
use wavelift_backend::Settings;

use crate::text::{Printable, size};

/// Show or clear the cache of compiled kernels
#[derive(clap::Args)]
#[command(after_help = "WAVELIFT_CACHE_DIR and WAVELIFT_CACHE_SIZE set its folder and its cap.")]
pub struct Cache {
    #[arg(value_enum, default_value = "show")]
    action: Action,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Print its folder and size
    Show,
    /// Delete every entry
    Clear,
}

impl Cache {
    pub fn execute(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let settings = settings_but_gpu()?;
        let folder = settings.cache_dir.context("there is no cache: set HOME or WAVELIFT_CACHE_DIR")?;
        let (cache, shown) =
            (wavelift_cache::Cache::new(folder.clone(), settings.cache_size), folder.to_string_lossy());
        match self.action {
            Action::Show => {
                let usage = cache.usage().with_context(|| format!("cannot read {shown}"))?;
                writeln!(out, "folder   {}\nentries  {}", Printable(&shown), usage.entries)?;
                writeln!(out, "size     {} of {}", size(usage.bytes), size(settings.cache_size))?;
            }
            Action::Clear => {
                let removed = cache.clear().with_context(|| format!("cannot clear {shown}"))?;
                writeln!(out, "removed {} entries, {}", removed.entries, size(removed.bytes))?;
            }
        }
        Ok(())
    }
}

/// `WAVELIFT_GPU` may hold a list for `wavelift run`, which is no concern here.
fn settings_but_gpu() -> anyhow::Result<Settings> {
    Ok(Settings::from_lookup(|name| std::env::var_os(name).filter(|_| name != "WAVELIFT_GPU"))?)
}
